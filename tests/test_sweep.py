import csv
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, stdev

import awkward
import gymnasium as gym
import pytest

import sweep
from plumbing.dqn import storage
from plumbing.errors import InputError
from refinements import Tuned

ROOT = Path(sweep.__file__).parent
SMALL = {"env": "CartPole-v1", "steps": 200, "warmup": 50}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(sweep.errors, "installed", lambda _: False)


def test_the_command_runs_a_grid_and_records_divergence(monkeypatch):
    line = (
        "--vary lr=0.001,100000 --vary hidden=8x8,16 --seeds 2 --jobs 1 --out out --env CartPole-v1"
    )
    monkeypatch.setattr(sys, "argv", f"sweep.py {line} --steps 200 --warmup 50".split())
    sweep.main()
    rows = list(csv.DictReader(Path("out/summary.csv").read_text().splitlines()))
    assert [(row["lr"], row["hidden"], row["diverged"]) for row in rows] == [
        ("0.001", "8x8", "0"),
        ("0.001", "16", "0"),
        ("100000", "8x8", "2"),
        ("100000", "16", "2"),
    ]


def test_a_sweep_keeps_finished_runs_only_if_asked_and_if_their_settings_are_the_same(capsys):
    with ThreadPoolExecutor(1) as pool:
        sweep.sweep({"gamma": [0.9]}, 2, "out", pool, **SMALL)
        with pytest.raises(InputError, match=r"already has runs.*--resume"):
            sweep.sweep({"tau": [0.9]}, 3, "out", pool, **SMALL)
        stamp = Path("out/gamma=0.9/seed-0/result.json").stat().st_mtime_ns
        Path("out/gamma=0.9/seed-1/result.json").unlink()
        (row,) = sweep.sweep({"gamma": [0.9]}, 3, "out", pool, resume=True, **SMALL)
        with pytest.raises(InputError, match=r"was run with tau .* another --out"):
            sweep.sweep({"gamma": [0.9]}, 3, "out", pool, resume=True, tau=0.5, **SMALL)
    assert Path("out/gamma=0.9/seed-0/result.json").stat().st_mtime_ns == stamp
    assert "3 runs, of which 1 are already finished" in capsys.readouterr().out
    means = [storage.load_result(f"out/gamma=0.9/seed-{seed}")["test_mean"] for seed in range(3)]
    assert row["test_mean"] == pytest.approx(fmean(means))
    assert row["test_ci95"] == pytest.approx(4.3027 * stdev(means) / 3**0.5, rel=1e-3, abs=1e-3)


def test_a_result_without_its_checkpoint_is_never_averaged_in():
    Path("out/default/seed-0").mkdir(parents=True)
    Path("out/default/seed-0/result.json").write_text('{"test_mean": 1}')
    for resume, message in (False, "already has runs"), (True, "no checkpoint"):
        with pytest.raises(InputError, match=message):
            sweep.sweep([{}], 1, "out", resume=resume, **SMALL)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"gamma": [0.9, 7]}, "gamma is 7"),
        ({"gama": [0.9]}, "Try gamma"),
        ({"seed": [1]}, "--seeds"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_trains(vary, message):
    with pytest.raises(InputError, match=message):
        sweep.sweep(vary, 2, "out", **SMALL)
    assert not Path("out").exists()


def test_one_at_a_time_varies_each_setting_against_one_baseline():
    vary = {"gamma": [0.9, 0.99], "env_arg.max_episode_steps": [5], "warmup": [50, 60]}
    with ThreadPoolExecutor(1) as pool:
        rows = sweep.sweep(vary, 1, "out", pool, one_at_a_time=True, **SMALL)
    names = ["default", "gamma=0.9", "env_arg.max_episode_steps=5", "warmup=60"]
    assert [row["setting"] for row in rows] == names
    assert rows[2]["test_mean"] == 5


def test_classes_and_objects_that_no_file_defines_reach_the_workers():
    class Lefty(Tuned):
        def greedy(self, states):
            return 0 * super().greedy(states)

    env = gym.wrappers.TimeLimit(awkward.Cheap(), 10)
    fixed = {"env": env, "steps": 1000, "exploration": 0.4, "jobs": 1}
    rows = sweep.sweep({"agent": [Tuned, Lefty]}, 2, "out", **fixed)
    assert [row["test_mean"] for row in rows] == pytest.approx([-3e-5, -1e-4])
    assert [row["against_first"] for row in rows] == [None, "worse"]
    assert float(Path("out/summary.csv").read_text().splitlines()[1].split(",")[3]) < 0
    assert sweep.sweep({"agent": [Tuned, Lefty]}, 2, "out", resume=True, **fixed) == rows


@pytest.mark.skipif(sys.platform == "win32", reason="sends Unix signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_when_a_sweep_is_stopped_its_workers_save_and_stop(name):
    line = [sys.executable, sweep.__file__, "--env", "CartPole-v1", "--steps", "9m", "--out", "out"]
    line += ["--jobs", "1"]
    first = Path("out/default/seed-0")
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while not (first / "episodes.csv").exists():
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(0.1)
        process.send_signal(getattr(signal, name))
        _, errors = process.communicate(timeout=60)  # the pipes close when the last worker ends
    assert b"Traceback" not in errors
    assert len(storage.Saved(first).history["steps"]) > 0


def test_a_dead_worker_gets_one_line_and_other_children_live_on():
    class Doomed(Tuned):
        def learn(self):
            os._exit(1)

    bystander = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,))
    bystander.start()
    with pytest.raises(InputError, match="a worker died"):
        sweep.sweep([{}], 1, "out", agent=Doomed, **SMALL)
    assert bystander.is_alive()
    bystander.kill()


def test_an_object_whose_copies_would_differ_is_refused():
    env = gym.make("LunarLander-v3")
    env.unwrapped.gravity = -3.0
    with pytest.raises(InputError, match="loses its gravity"):
        sweep.sweep([{}], 1, "out", env=env)
