"""A run's figures are those of the user's own environment, however it is given or behaves."""

import json
import os
from pathlib import Path

import awkward
import gymnasium as gym
import numpy as np
import pytest
from conftest import SPACES

import lander
from plumbing.dqn import guard, plans, storage
from plumbing.dqn.scoring import episode_seeds, in_words
from plumbing.errors import InputError

QUICK = {"steps": 1500, "warmup": 100, "exploration": 0.4, "hidden": (16,), "quiet": True}


def by_hand(agent, env, seed):
    policy, (observation, _), score, over = agent.policy(), env.reset(seed=seed), 0, False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        score, over = score + reward, terminated or truncated
    return score


@pytest.mark.parametrize(
    ("make", "changes", "best"),
    [
        (awkward.Stairs, {}, -3),
        (awkward.Lottery, {}, 1),
        (awkward.Unseedable, {}, 1),
        (awkward.Marathon, {"hold": 50, "warmup": 10}, 1200),
        (awkward.Talkative, {}, -3),
        (awkward.Cheap, {}, -3e-5),
        (awkward.with_statistics, {}, -3),
        (lambda: gym.make("Corridor-v0"), {}, 1),
        (lambda: gym.make("CartPole-v1"), {"hold": 3}, None),
        (lambda: gym.make("FrozenLake-v1", map_name=None), {}, None),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_the_test_equals_a_loop_written_by_hand(make, changes, best, seed):
    env = make()
    result = lander.run("run", env=env, seed=seed, **QUICK | changes)
    agent, seeds = lander.load("run"), episode_seeds(seed)[1]
    assert [by_hand(agent, env, s) for s in seeds[:20]] == result["test_returns"][:20]
    assert best is None or result["test_mean"] == pytest.approx(best)


@pytest.mark.parametrize("env", ["awkward:Lottery-v0", "awkward:Lottery", awkward.Lottery])
def test_a_layout_drawn_when_it_is_made_is_the_same_in_training_and_later(env):
    assert lander.run("run", env=env, **QUICK)["test_mean"] == 1
    assert lander.test("run", env)["test_mean"] == 1
    assert lander.resume("run", env=env, steps=1600, quiet=True)["test_mean"] == 1


def test_a_run_is_not_resumed_on_another_layout(capsys):
    lander.run("run", env=awkward.Unseedable, **QUICK)
    with pytest.raises(InputError, match="new layout"):
        lander.resume("run", env=awkward.Unseedable, steps=2000)
    lander.test("run", awkward.Unseedable)
    assert "new layout" in capsys.readouterr().err


def test_an_object_must_be_given_again():
    lander.run("run", env=gym.make("CartPole-v1", max_episode_steps=5), **QUICK | {"steps": 200})
    with pytest.raises(InputError, match="Give it again"):
        lander.test("run")


@pytest.mark.parametrize("name", ["LunarLander", "gymnasium:LunarLander-v3"])
def test_every_name_of_the_lander_gives_the_same_run(name):
    (plan, agent, _), (usual, reference, _) = plans.prepare(env=name), plans.prepare()
    assert (plan, agent.settings) == (usual, reference.settings)


def test_the_landers_settings_follow_the_environment_and_not_its_name():
    settings = plans.prepare(env=lambda: gym.make("LunarLander-v3"))[1].settings
    assert settings == plans.prepare()[1].settings != plans.prepare(env="CartPole-v1")[1].settings


def test_a_threshold_does_not_survive_a_change_of_rewards():
    assert plans.prepare(env=awkward.in_thousands)[0].threshold is None
    assert plans.prepare(env=gym.make("CartPole-v1"))[0].threshold == 475


def test_a_result_says_where_our_cap_cut_an_episode(monkeypatch):
    monkeypatch.setattr(guard, "STEP_CAP", 30)
    result = lander.run("run", env=awkward.Marathon, **QUICK | {"steps": 200})
    assert (result["test_mean"], result["test_endings"]) == (30, {"cut": 100})
    assert "100 cut by us" in in_words(result)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("awkward:Undefined", "the value nan at step"),
        ("awkward:Priceless", "the reward -inf at step 1"),
        ("awkward:Instructed", r"observation\['mission'\] is a Sentence.*FilterObservation"),
        ("awkward:OldReset-v0", "old gym API"),
        ("awkward:OldStep-v0", "old gym API"),
        ("awkward:OldStep", "old gym API"),
        ("json:Game-v0", "neither registers nor defines.*module:function"),
        ("mine.py:Game", "write mine:Thing"),
        ("os:getcwd", "gives a str"),
    ],
)
def test_an_unusable_environment_gets_one_accurate_line(env, message, command):
    with pytest.raises(SystemExit, match=message):
        command(f"--env {env}")
    assert os.listdir() == []


def test_an_error_in_the_users_environment_is_shown_after_a_save(command):
    with pytest.raises(ConnectionError, match="hung up"):
        command("--env awkward:Fragile --out run --check-every 9000")
    assert storage.load_history("run")["steps"][-1] > 500


def test_files_keep_tiny_returns(command):
    assert "mean -3e-05" in command("--env awkward:Cheap --steps 2000 --out r")
    assert json.loads(Path("r/result.json").read_text())["test_mean"] == pytest.approx(-3e-5)


@pytest.mark.parametrize("space", [name for name in SPACES if name != "sequence"])
def test_any_flattenable_observation_trains_and_loads(space):
    args = {"space": space}
    result = lander.run("run", env="Shaped-v0", env_args=args, steps=30, warmup=10, quiet=True)
    assert result["solved_steps"] is result["threshold"] is None
    agent, observation = lander.load("run"), SPACES[space].sample()
    flat = gym.spaces.flatten(SPACES[space], observation)
    assert np.array_equal(gym.spaces.flatten(agent.observation_space, observation), flat)
    assert agent.policy()(observation) == agent.greedy(flat)
