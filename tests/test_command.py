import io
import json
import os
import subprocess
import sys
from pathlib import Path

import awkward
import numpy as np
import pytest

import lander
from plumbing.dqn import runs, storage
from refinements import Tuned

ROOT = Path(lander.__file__).parent
QUICK = "--env Corridor-v0 --steps 300 --warmup 50"


def test_a_run_reports_and_writes_its_folder(command):
    output = command(QUICK)
    assert all(word in output for word in ["average", "epsilon", "left", "spread", "+-"])
    assert "\r" not in output
    result = json.loads(Path("runs/Corridor-v0-1/result.json").read_text())
    assert result.keys() >= {"env", "seed", "steps", "seconds", "test_mean", "test_std", "versions"}
    header, *rows = Path("runs/Corridor-v0-1/episodes.csv").read_text().splitlines()
    assert header == "episode,steps,seconds,return,length,epsilon,loss,q"
    episode, steps, _, _, length, *_ = np.loadtxt(rows, delimiter=",").T
    assert list(episode) == list(range(1, len(rows) + 1))
    assert list(steps) == list(length.cumsum())


def test_help_gives_a_settings_choices_and_each_presets_value(command, capsys):
    with pytest.raises(SystemExit):
        command("--help")
    text = " ".join(capsys.readouterr().out.split())
    assert all(words in text for words in ("relu, tanh, softsign or elu", "(softsign; plain relu)"))


def test_a_run_never_replaces_another(command):
    command(QUICK)
    assert "Corridor-v0-2" in command(QUICK)
    before = Path("runs/Corridor-v0-1/agent.npz").read_bytes()
    with pytest.raises(SystemExit, match="already has a run"):
        command(f"{QUICK} --seed 1 --out runs/Corridor-v0-1")
    assert Path("runs/Corridor-v0-1/agent.npz").read_bytes() == before


def test_until_solved_stops_at_the_first_solved_check():
    result = lander.run(
        env="Corridor-v0", warmup=200, exploration=0.005, check_every=250, until_solved=True
    )
    assert result["steps"] == result["solved_steps"] < 5000
    assert result["checks"][-1][1] == result["test_mean"] == 1


def test_an_agent_that_collapses_keeps_its_peak():
    class Collapsing(Tuned):
        def update_target_network(self):
            super().update_target_network()
            if self.steps > 1500:
                self.network.params[:] = self.target_network.params[:] = 0

    changes = {"steps": 2000, "warmup": 200, "exploration": 0.4, "check_every": 500}
    result = lander.run("run", agent=Collapsing, env="Corridor-v0", **changes)
    assert (result["test_mean"], result["last_mean"]) == (1, 0)
    assert lander.load("run", Collapsing).network.params.any()


def test_the_peak_is_kept_where_episodes_are_long_too():
    class Long(awkward.Marathon):
        def step(self, action):
            self.stair += 1
            return 0, action, False, self.stair == 50, {}

    class Fading(Tuned):
        def greedy(self, states):
            return np.int64(self.steps < 900)

    result = lander.run(agent=Fading, env=Long, steps=1000, warmup=1000, quiet=True)
    assert (result["test_mean"], result["last_mean"]) == (50, 0)


def test_a_diverging_run_stops_says_so_and_keeps_an_agent(command):
    with pytest.raises(SystemExit, match="diverged at step"):
        command("--env CartPole-v1 --lr 1000 --steps 5k --out run")
    assert json.loads(Path("run/result.json").read_text())["steps"] < 2000
    assert np.isfinite(lander.load("run").network.params).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--env Nowhere-v0", "`Nowhere` doesn't exist"),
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
        ("--out a-file/run", "a-file/run: Not a directory"),
        ("--test nowhere", "not a run"),
        ("--resume nowhere --lr 0.1", "--lr does not go with --resume"),
        ("--hold 0", "hold is 0; give a value from 1"),
        ("--reward-scale 0", "reward_scale is 0"),
        ("--x steps", "--x does not go with training"),
        ("--agent os:getcwd", "not a subclass"),
        ("--frobnicate", "--help"),
    ],
)
def test_bad_input_gets_one_line_before_training(line, message, command):
    Path("a-file").touch()
    with pytest.raises(SystemExit, match=message) as refusal:
        command(line)
    assert "\n" not in str(refusal.value)
    assert os.listdir() == ["a-file"]


def test_without_a_package_the_lander_says_what_to_install_and_cartpole_runs():
    def run(missing, line):
        program = (
            f"import sys; sys.modules[{missing!r}] = sys.modules['matplotlib'] = None; "
            f"sys.path.append({str(ROOT)!r}); import lander, tabular_q; lander.main()"
        )
        line = [sys.executable, "-c", program, *line.split()]
        return subprocess.run(line, capture_output=True, text=True)

    assert run("Box2D", "").stderr.endswith("pip install -r requirements.txt\n")
    assert run("Box2D", "--env CartPole-v1 --steps 100").returncode == 0


def test_a_users_module_is_imported_only_when_the_user_names_it(command, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_env.py").write_text(
        "import gymnasium, awkward\n"
        "gymnasium.register('Mine-v0', awkward.Corridor, max_episode_steps=5,"
        " disable_env_checker=True)"
    )
    command("--env my_env:Mine-v0 --steps 50 --out run")
    module = sys.modules.pop("my_env")
    lander.load("run")
    for mode in ("test", "resume"):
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
    assert "120 timed out" in command("--test run --env-arg max_episode_steps=3 --episodes 120")


@pytest.mark.parametrize(
    "changes", [{"episodes": 40, "preset": "plain"}, {"steps": 900, "hold": 4}]
)
def test_a_run_with_no_updates_says_so(changes, capsys):
    lander.run(env="MountainCar-v0", env_args={"max_episode_steps": 8}, quiet=True, **changes)
    assert "nothing was learned" in capsys.readouterr().err


def test_episodes_are_a_budget_that_can_be_extended(command):
    command("--env Corridor-v0 --episodes 30 --warmup 20 --out run")
    assert len(storage.Saved("run").history["episode"]) == 30
    command("--resume run --episodes 45")
    assert len(storage.Saved("run").history["episode"]) == 45


def test_plain_dqn_takes_a_refinement(command):
    command(f"{QUICK} --preset plain --double --out run")
    settings = lander.load("run").settings
    assert (settings.double, settings.hold, settings.activation) == (True, 1, "relu")


def test_a_run_can_go_into_the_current_folder_or_through_a_link(command):
    Path("notes.txt").write_text("mine")
    Path("real").mkdir()
    Path("link").symlink_to("real")
    for out in (".", "link"):
        command(f"{QUICK} --out {out}")
    assert all(Path(folder, "result.json").exists() for folder in (".", "real"))
    assert Path("notes.txt").read_text() == "mine"


def test_a_name_that_the_console_cannot_show_does_no_harm(command, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    command("--env Corridor-v0 --steps 9 --out \u03bb")
    assert Path("\u03bb/result.json").exists()


def test_checks_take_a_bounded_share_of_a_run():
    task = {"env": "CliffWalking-v1", "env_args": {"max_episode_steps": 20}}
    result = lander.run(steps=4000, warmup=4000, quiet=True, **task)
    assert len(result["checks"]) == 10
    assert 20 * sum(episodes for *_, episodes in result["checks"]) <= 4000 / 3


def test_an_earlier_agent_is_not_kept_for_one_lucky_check(monkeypatch):
    class Noise(awkward.Stairs):
        def step(self, action):
            self.stair += 1
            return 0, np.random.normal() + luck.normal(), self.stair == 20, False, {}

    luck = np.random.default_rng(0)
    monkeypatch.setattr(runs.playing, "TEST_STEPS", 0)
    results = [lander.run(env=Noise, steps=400, seed=seed, quiet=True) for seed in range(4)]
    assert [result["best_steps"] for result in results] == [400] * 4


def test_solved_means_what_courses_mean_by_it(command):
    output = command("--env Corridor-v0 --steps 2000 --epsilon-min 0 --epsilon-glide 0 --out run")
    returns = storage.Saved("run").history["return"]
    first = next(n for n in range(100, len(returns)) if returns[n - 100 : n].mean() >= 1)
    assert storage.load_result("run")["solved_episode"] == first > 100
    assert f"Solved at episode {first}," in output
    assert "Solved" not in command("--env Corridor-v0 --steps 300 --warmup 20 --check-every 100")


def test_the_recorded_q_meets_the_return_obtained():
    changes = {"gamma": 0.5, "epsilon_min": 0, "exploration": 0.4, "steps": 4000}
    lander.run("run", env="Corridor-v0", quiet=True, **changes)
    history = storage.Saved("run").history
    assert (history["q"][-1], history["obtained"][-1]) == pytest.approx((0.25, 0.25), abs=0.03)
