import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import awkward
import numpy as np
import pytest

import lander
import nn
from plumbing.dqn import packing, storage
from plumbing.errors import InputError
from refinements import Tuned

SMALL = {"env": "CartPole-v1", "steps": 400, "warmup": 50, "hidden": (8,), "prioritized": True}
SAVED = Path(__file__).parent / "saved_runs"


def contents(path):
    with np.load(path) as arrays:
        return {name: arrays[name].tobytes() for name in arrays}


def resume(steps=None):
    return lander.resume("run", quiet=True, **{"steps": steps} if steps else {})


def last_agent(folder="run", kind=None):
    return storage.Saved(folder).agent("last", kind)


def history():
    return storage.Saved("run").history


def test_extending_a_run_keeps_its_history():
    first = lander.run("run", quiet=True, **SMALL)
    before = Path("run/episodes.csv").read_text()
    second = resume(800)
    assert Path("run/episodes.csv").read_text().startswith(before)
    assert (np.diff(history()["episode"]) == 1).all()
    assert (history()["epsilon"][3:] < 0.3).all()  # it does not start again from 1
    assert second["steps"] >= second["settings"]["steps"] == 800
    assert second["seconds"] > first["seconds"]
    with pytest.raises(InputError, match="new total"):
        resume(500)
    with pytest.raises(InputError, match="type int"):
        resume(1e3)


def test_the_checkpoint_is_all_that_resuming_needs():
    lander.run("run", quiet=True, **SMALL)
    Path("run/agent.npz").unlink()
    assert resume(450)["steps"] == 450


@pytest.mark.parametrize(("number", "error"), [(2, KeyboardInterrupt), (15, SystemExit)])
def test_an_extended_run_learns_again_saves_when_stopped_and_is_then_unfinished(
    number, error, capsys
):
    class Stopped(Tuned):
        def act(self, state):
            if self.transitions == 776:
                signal.raise_signal(number)
            return super().act(state)

    lander.run("run", agent=Stopped, **SMALL)
    with pytest.raises(error):
        lander.resume("run", Stopped, steps=100_000)
    agent = last_agent(kind=Stopped)
    assert agent.transitions == 777
    assert agent.optimiser.lr > 0.9 * agent.settings.lr
    assert not storage.load_result("run")
    assert error is SystemExit or "Stopped. To go on: " in capsys.readouterr().out


def test_ctrl_c_works_in_the_middle_of_a_check():
    class Interrupting(awkward.Marathon):
        def reset(self, seed=None, options=None):
            if seed >= 2**31:
                signal.raise_signal(signal.SIGINT)
            return super().reset(seed)

    env = Interrupting()
    with pytest.raises(KeyboardInterrupt):
        lander.run("run", env=env, steps=400, quiet=True)
    assert env.stair == 0
    assert last_agent().steps >= 400


def test_a_reader_that_closes_the_pipe_loses_no_work():
    line = [sys.executable, lander.__file__, "--env", "CartPole-v1", "--out", "run"]
    line += ["--steps", "5k"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
    assert last_agent().steps > 0


def test_training_goes_on_while_a_spreadsheet_has_the_episodes_open(monkeypatch):
    def replace(self, target):
        if target.suffix == ".csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        os.replace(self, target)

    monkeypatch.setattr(Path, "replace", replace)
    assert lander.run("run", quiet=True, **SMALL)["steps"] >= 400


def test_a_run_killed_while_it_saves_without_pause_still_resumes():
    program = (
        f"import sys; sys.path.append({str(Path(lander.__file__).parent)!r}); import lander\n"
        "from plumbing.dqn import runs; runs.SAVE_EVERY = 0\n"
        f"lander.run('run', quiet=True, **{SMALL | {'steps': 10**6}})"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            while not Path("run/agent.npz").exists() or len(history()["steps"]) < 3:
                assert process.poll() is None
                time.sleep(0.05)
            with pytest.raises(InputError, match="in use by another run"):
                resume()
        finally:
            process.kill()
    steps = last_agent().steps
    assert resume(steps + 100)["steps"] >= steps + 100 > 100


def test_a_full_disk_leaves_the_last_save_whole(monkeypatch):
    lander.run("run", quiet=True, **SMALL)
    before = contents("run/checkpoint.npz")

    def full(file, **_):
        file.write(b"half an archive")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    with pytest.raises(OSError, match="No space left"):
        resume(600)
    assert contents("run/checkpoint.npz") == before
    assert not list(Path("run").glob("*.part"))


def test_runs_started_at_once_get_different_folders():
    def start(_):
        return lander.run(env="Corridor-v0", steps=1, quiet=True)["folder"]

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(start, range(8)))) == 8


@pytest.mark.parametrize(
    ("saved", "name"), [("format-1", "online"), ("format-3", "best.agent.network.params")]
)
@pytest.mark.parametrize("flaw", ["empty", "cut", "flipped", "foreign", "pickle", "shape", "newer"])
def test_a_flawed_file_is_refused(flaw, saved, name):
    shutil.copytree(SAVED / saved, "run")
    path = Path("run/agent.npz")
    data, arrays = path.read_bytes(), dict(np.load(SAVED / saved / "agent.npz"))
    newer = json.dumps(json.loads(arrays["meta"].item()) | {"format": 99})
    match flaw:
        case "empty" | "cut":
            path.write_bytes(data[: len(data) // 2 * (flaw == "cut")])
        case "flipped":
            path.write_bytes(data.replace(arrays[name].tobytes()[:8], bytes(8)))
        case "foreign":
            np.savez(path, x=np.zeros(3))
        case "pickle":
            np.savez(path, **arrays | {name: arrays[name].astype(object)})
        case "shape":
            np.savez(path, **arrays | {name: np.zeros(1)})
        case "newer":
            np.savez(path, **arrays | {"meta": newer})
    with pytest.raises(InputError, match="Update" if flaw == "newer" else "damaged|cannot restore"):
        lander.load("run")


def test_a_file_cannot_make_an_object_of_a_librarys():
    agent = lander.load(SAVED / "format-3")
    intruder = {"class": "Tuned", "parts": {"extra": {"class": "DataSource", "parts": {}}}}
    (unpacker := packing.Unpacker({})).unpack(intruder, agent, "agent")
    assert unpacker.lost == ["agent.extra"]
    assert not hasattr(agent, "extra")


@pytest.mark.parametrize("folder", sorted(SAVED.iterdir()), ids=lambda folder: folder.name)
def test_a_run_saved_by_an_earlier_release_repeats_its_test_and_resumes(folder):
    shutil.copytree(folder, "run")
    saved, rows = (
        storage.load_result("run"),
        np.loadtxt("run/episodes.csv", skiprows=1, delimiter=","),
    )
    assert lander.test("run")["test_mean"] == pytest.approx(saved["test_mean"], rel=0.05)
    assert resume()["test_mean"] == pytest.approx(saved["test_mean"], rel=0.05)
    assert resume(saved["steps"] + 100)["steps"] > saved["steps"]
    assert list(history()["return"][: len(rows)]) == list(rows[:, 3])


def test_a_steady_agent_of_format_3_keeps_both_networks_and_its_measured_hold():
    agent = last_agent(SAVED / "format-3")
    with np.load(SAVED / "format-3/checkpoint.npz") as arrays:
        assert np.array_equal(agent.network.params, arrays["agent.target_network.params"])
        assert np.array_equal(agent.target_network.params, arrays["agent.network.params"])
        qs = lander.load(SAVED / "format-3").values(arrays["best.states"])
        assert qs == pytest.approx(arrays["best.qs"], rel=1e-5)
    assert (agent.settings.hold, agent.settings.hold_in_play) == (2, False)


def test_an_environment_that_is_not_quite_repeatable_resumes():
    limit = {"max_episode_steps": 20}
    lander.run("run", env=awkward.GlobalDice, env_args=limit, steps=600, quiet=True)
    assert lander.resume("run", env=awkward.GlobalDice, steps=700, quiet=True)["steps"] == 700


def test_every_array_and_counter_of_format_2_finds_its_place():
    agent, best = last_agent(SAVED / "format-2"), lander.load(SAVED / "format-2")
    places = {
        f"replay_{n}": c[: len(agent.replay)] for n, c in agent.replay.columns._asdict().items()
    }
    places |= {"adam_mean": agent.optimiser.mean, "adam_square": agent.optimiser.square}
    places |= {"priorities": agent.replay.tree.levels[0], "highest_priority": agent.replay.highest}
    for prefix, owner in {"": agent, "best_": best}.items():
        places |= {f"{prefix}online": owner.network.params}
        places |= {f"{prefix}target": owner.target_network.params}
        places |= {f"{prefix}input_{n}": getattr(owner.rescale, n) for n in ("centre", "scale")}
    with np.load(SAVED / "format-2/checkpoint.npz") as arrays:
        assert set(arrays) - set(places) == {"meta", "episodes"}
        assert all(np.array_equal(arrays[name], place) for name, place in places.items())
        assert json.loads(arrays["meta"].item())["counters"] == {
            "steps": agent.steps,
            "episodes": agent.episodes,
            "decisions": agent.transitions,
            "updates": agent.optimiser.steps,
            "added": agent.replay.added,
            "rng": agent.rng.bit_generator.state,
        }


@pytest.mark.parametrize("prefix", ["", "best_"])
def test_a_dueling_network_of_format_1_keeps_its_q_values(prefix):
    agent = (lander.load if prefix else last_agent)(SAVED / "format-1")
    rng = np.random.default_rng(0)
    old, states = nn.MLP([4, 8, 3], rng), rng.normal(size=(20, 4))
    for name, new in {"online": agent.network, "target": agent.target_network}.items():
        with np.load(SAVED / "format-1/checkpoint.npz") as arrays:
            old.params[:] = arrays[prefix + name]
            inputs = (states - arrays[f"{prefix}input_centre"]) * arrays[f"{prefix}input_scale"]
        advantages, value = np.hsplit(old.forward(inputs), [2])
        q = value + advantages - advantages.mean(axis=1, keepdims=True)
        assert new.forward(states) == pytest.approx(q, abs=1e-5)


def test_adams_mean_gradient_of_format_1_is_folded_exactly():
    with np.load(SAVED / "format-1/checkpoint.npz") as arrays:
        old = arrays["adam_mean"]
    first, last = np.split(last_agent(SAVED / "format-1").optimiser.mean, [40])
    d_q = last.reshape(9, 2)
    d_advantages, d_value = d_q - d_q.mean(axis=1, keepdims=True), d_q.sum(axis=1, keepdims=True)
    assert (first == old[:40]).all()
    assert np.hstack([d_advantages, d_value]).ravel() == pytest.approx(old[40:], abs=1e-6)
