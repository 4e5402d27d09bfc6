"""The Atari example and the benchmarks, at tiny budgets. Left out without their extras."""

import sys
from pathlib import Path

import pytest

import lander

pytest.importorskip("ale_py")
pytest.importorskip("matplotlib")


def test_space_invaders_trains_from_ram_and_can_be_filmed(monkeypatch, command):
    from examples import atari

    flags = "--steps 120 --warmup 20 --env-arg max_episode_steps=10 --out run"
    monkeypatch.setattr(sys, "argv", ["atari", *flags.split()])
    monkeypatch.setattr("plumbing.dqn.playing.TEST_STEPS", 2)  # a console is slow to reset
    atari.main()
    assert lander.load("run", atari.Defender).observation_space.shape == (1024,)
    assert "Filmed" in command(
        "--gif run --env ale_py:ALE/SpaceInvaders-v5 --agent examples.atari:Defender"
    )


@pytest.mark.parametrize(
    "name", ["gamble", "settings", "cartpole", "size", "forgetting", "exploring"]
)
def test_an_experiment_draws_its_figure(name, monkeypatch):
    from benchmarks.experiments.__main__ import main

    monkeypatch.setattr(sys, "argv", ["experiments", name, "--seeds", "1", "--steps", "100"])
    main()
    assert Path("runs", name, "figure.png").stat().st_size > 10_000


def test_the_referee_checks_every_5000_steps_and_stops_when_solved():
    from benchmarks.jobs import ours

    result = ours(0, env="CartPole-v0", steps=30_000)
    assert result["solved"]
    assert result["steps"] == 5000 * len(result["means"])
    assert result["means"][-1] >= 195 > max(result["means"][:-1], default=0)
