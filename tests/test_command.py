import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lander
from plumbing import runs

ROOT = Path(lander.__file__).parent
QUICK = "--env Corridor-v0 --steps 300 --warmup 50"


def test_a_run_reports_and_writes_its_folder(command):
    output = command(QUICK)
    assert all(word in output for word in ["average", "epsilon", "left", "spread", "--watch"])
    assert "\r" not in output
    result = json.loads(Path("runs/Corridor-v0-1/result.json").read_text())
    assert result.keys() >= {"env", "seed", "steps", "seconds", "test_mean", "test_std", "versions"}
    header, *rows = Path("runs/Corridor-v0-1/episodes.csv").read_text().splitlines()
    assert header == "episode,steps,seconds,return,length"
    episode, steps, _, _, length = np.loadtxt(rows, delimiter=",").T
    assert list(episode) == list(range(1, len(rows) + 1))
    assert list(steps) == list(length.cumsum())


def test_a_run_never_replaces_another(command):
    command(QUICK)
    assert "Corridor-v0-2" in command(QUICK)
    before = Path("runs/Corridor-v0-1/agent.npz").read_bytes()
    with pytest.raises(SystemExit, match="already exists"):
        command(f"{QUICK} --seed 1 --out runs/Corridor-v0-1")
    assert Path("runs/Corridor-v0-1/agent.npz").read_bytes() == before


def test_until_solved_stops_at_the_first_solved_check():
    result = lander.run(env="Corridor-v0", warmup=200, check_every=250, until_solved=True)
    assert result["steps"] == result["solved_steps"] < 5000
    assert result["checks"][-1][1:] == (1, 100)


def test_an_agent_that_collapses_keeps_its_peak():
    def collapsing(agent, env):
        for info in lander.train(agent, env):
            if agent.steps > 1500:
                agent.network.params[:] = 0
            yield info

    settings = lander.choose(env="Corridor-v0", steps=2000, warmup=200, check_every=500)
    result = runs.start(lander.Agent, collapsing, settings, "run", False, True)
    assert (result["test_mean"], result["last_mean"]) == (1, 0)
    assert lander.load("run").network.params.any()


def test_a_diverging_run_stops_says_so_and_keeps_an_agent(command):
    with pytest.raises(SystemExit, match="diverged at step"):
        command("--env CartPole-v1 --lr 1000 --out run")
    assert json.loads(Path("run/result.json").read_text())["steps"] < 2000
    assert np.isfinite(lander.load("run").network.params).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--env Nowhere-v0", "cannot find the environment"),
        ("--env nomodule:Env-v0", "No module named"),
        ("--env LunarLander-v2", "LunarLander-v3"),
        ("--env Pendulum-v1", "Discrete actions"),
        ("--env Shaped-v0 --env-arg space=sequence", "fixed size"),
        ("--env CliffWalking-v1 --until-solved", "no reward_threshold"),
        ("--env-arg windy=True", "windy"),
        ("--env-arg gravity=5", "gravity"),
        ("--env-arg gravity", "KEY=VALUE"),
        ("--gamma 1.5", "gamma is 1.5; give a value from 0 to 1"),
        ("--lr nan", "lr is nan"),
        ("--steps 2.5", "whole number"),
        ("--hidden 0", "hidden"),
        ("--hidden 9000 9000", "weights"),
        ("--input-scale 1 2", "8 values"),
        ("--buffer-size 900m", "GiB of memory"),
        ("--out a-file/run", "cannot write"),
        ("--test nowhere", "not a run"),
        ("--resume nowhere --lr 0.1", "--lr does not go with --resume"),
        ("--frobnicate", "--help"),
    ],
)
def test_bad_input_gets_one_line_before_training(line, message, command):
    Path("a-file").touch()
    with pytest.raises(SystemExit, match=message) as refusal:
        command(line)
    assert "\n" not in str(refusal.value)
    assert os.listdir() == ["a-file"]


def test_without_box2d_the_lander_says_what_to_install_and_cartpole_runs():
    def run(line):
        program = (
            "import sys; sys.modules['Box2D'] = sys.modules['matplotlib'] = None; "
            f"sys.path.append({str(ROOT)!r}); import lander, tabular_q; lander.main()"
        )
        line = [sys.executable, "-c", program, *line.split()]
        return subprocess.run(line, capture_output=True, text=True)

    assert run("").stderr == 'error: LunarLander-v3 needs Box2D: pip install "gymnasium[box2d]"\n'
    assert run("--env CartPole-v1 --steps 100").returncode == 0


def test_a_users_module_is_imported_only_when_the_user_names_it(command, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_env.py").write_text(
        "import gymnasium, conftest\n"
        "gymnasium.register('Mine-v0', conftest.Corridor, max_episode_steps=5,"
        " disable_env_checker=True)"
    )
    command("--env my_env:Mine-v0 --steps 50 --out run")
    module = sys.modules.pop("my_env")
    lander.load("run")
    for mode in ("test", "resume", "watch"):
        with pytest.raises(SystemExit, match="add --env my_env:Mine-v0"):
            command(f"--{mode} run")
    assert "my_env" not in sys.modules
    sys.modules["my_env"] = module
    assert "Random" in command("--test run --env my_env:Mine-v0")


def test_rescoring_repeats_the_test_and_takes_other_conditions(command):
    report = command("--env CartPole-v1 --steps 200 --out run")
    best, random = command("--test run").splitlines()
    assert best.removeprefix("Best agent") in report
    assert 15 < float(random.split()[2].strip(",")) < 30
    assert "100 timed out" in command("--test run --env-arg max_episode_steps=3")
