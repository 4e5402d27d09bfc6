"""A run's figures are those of the user's own environment, however it is given or behaves."""

import json
import os
import random
from pathlib import Path

import awkward
import gymnasium as gym
import numpy as np
import pytest
from awkward import SPACES

import lander
from plumbing import environments
from plumbing.dqn import plans, playing, storage
from plumbing.errors import InputError

QUICK = {
    "steps": 1000,
    "warmup": 100,
    "exploration": 0.4,
    "hidden": (16,),
    "lr": 0.01,
    "quiet": True,
}


@pytest.fixture(autouse=True)
def a_low_cap(monkeypatch):
    """Or each check of an agent that cannot climb the stairs yet would take 10,000 steps."""
    monkeypatch.setattr(environments, "STEP_CAP", 100)


def by_hand(agent, env, seed):
    policy, (observation, info), score, over = agent.policy(), env.reset(seed=seed), 0, False
    while not over:
        observation, reward, terminated, truncated, info = env.step(policy(observation, info))
        score, over = score + reward, terminated or truncated
    return score


@pytest.mark.parametrize(
    ("make", "changes", "best"),
    [
        (awkward.Stairs, {}, -3),
        (awkward.Lottery, {}, 1),
        (awkward.Guarded, {"hold": 2}, -3),
        (awkward.Boxed, {}, -3),
        (awkward.Textual, {}, -3),
        (awkward.OldSeeding, {"seed": 20270104}, -3),
        (awkward.Talkative, {}, -3),
        (awkward.Cheap, {}, -3e-5),
        (awkward.with_statistics, {}, -3),
        (lambda: gym.make("Corridor-v0"), {}, 1),
        (lambda: gym.make("CartPole-v1"), {"hold": 3}, None),
        (lambda: gym.make("FrozenLake-v1", map_name=None), {}, None),
    ],
)
def test_the_test_equals_a_loop_written_by_hand(make, changes, best):
    env = make()
    result = lander.run("run", env=env, **QUICK | changes)
    agent, first = lander.load("run"), plans.test_seed(result["seed"])
    assert [by_hand(agent, env, first + n) for n in range(20)] == result["test_returns"][:20]
    assert best is None or result["test_mean"] == pytest.approx(best)


@pytest.mark.parametrize("env", ["awkward:Lottery-v0", "awkward:Lottery", awkward.Lottery])
def test_a_layout_drawn_when_it_is_made_is_the_same_in_training_and_later(env):
    assert lander.run("run", env=env, **QUICK)["test_mean"] == 1
    assert lander.test("run", env)["test_mean"] == 1
    assert lander.resume("run", env=env, steps=1600, quiet=True)["test_mean"] == 1


def test_one_seed_fixes_the_global_dice_too_and_they_go_on_afterwards_as_they_would_have():
    def rolls():
        return random.random(), np.random.random()

    environments.seed_generators(5)
    expected = rolls()
    environments.seed_generators(5)
    first = lander.run("a", env=awkward.GlobalDice, **QUICK)["test_returns"]
    assert rolls() == expected
    assert lander.run("b", env=awkward.GlobalDice, **QUICK)["test_returns"] == first
    assert lander.test("a", awkward.GlobalDice)["test_returns"] == first
    assert len(set(first)) > 1


def test_arguments_arrive_and_are_reopened_as_given_or_are_refused(command, monkeypatch):
    monkeypatch.setattr(environments, "STEP_CAP", 10)
    command("--env awkward:Particular --env-arg goal=(6,9) costs={1:{2}} --steps 20 --out run")
    assert "Random" in command("--test run --env awkward:Particular")
    with pytest.raises(InputError, match="cannot be saved"):
        lander.run("other", env=lambda path: awkward.Stairs(), env_args={"path": Path()})
    assert not Path("other").exists()


def test_an_object_must_be_given_again():
    lander.run("run", env=gym.make("CartPole-v1", max_episode_steps=5), **QUICK | {"steps": 200})
    with pytest.raises(InputError, match="add --env"):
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


def test_a_result_says_where_our_cap_cut_an_episode_and_that_this_shortened_the_test(monkeypatch):
    monkeypatch.setattr(environments, "STEP_CAP", 300)
    monkeypatch.setattr(playing, "TEST_STEPS", 1500)
    result = lander.run("run", env=awkward.Stuck, **QUICK | {"steps": 200})
    assert result["test_endings"] == {"cut": 5}
    assert all(words in playing.in_words(result) for words in ("5 cut at", "shorten a test"))
    assert lander.test("run", awkward.Stuck, episodes=7)["test_endings"] == {"cut": 7}


def test_a_time_limit_of_the_users_own_replaces_our_cap(monkeypatch):
    monkeypatch.setattr(environments, "STEP_CAP", 30)
    args = {"max_episode_steps": 5000}
    assert (
        lander.test(lambda _: 0, awkward.Marathon, env_args=args, episodes=1)["test_mean"] == 1200
    )


def test_a_rule_is_tested_on_the_episodes_that_a_run_is():
    result = lander.run("run", env="CartPole-v1", **QUICK | {"steps": 200})
    longer = lander.test(lander.load("run").policy(), "CartPole-v1", episodes=150)
    assert longer["test_returns"][:100] == result["test_returns"]
    assert longer["test_ci95"] == pytest.approx(1.976 * longer["test_std"] / 149**0.5, rel=0.01)
    assert lander.test({0: 1, 1: 2}.get, awkward.Guarded, episodes=3)["test_mean"] == -2
    last_legal = lander.test(lambda _, info: info["action_mask"].nonzero()[0][-1], awkward.Guarded)
    assert last_legal["test_mean"] == -2 > last_legal["random"]["test_mean"]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("awkward:Priceless", "the reward -inf"),
        ("awkward:TwoGoals", "not one finite number"),
        ("awkward:Undefined", r"the observation .*nan.*Box"),
        ("awkward:OffByOne", r"the observation 3.*Discrete\(3\)"),
        ("awkward:Spilling", r"the observation .*2, 0.*MultiDiscrete"),
        ("awkward:Forgetful", "the action_mask None"),
        ("awkward:Cornered", "at least one 1"),
        ("awkward:Instructed", "mission.*FilterObservation"),
        ("awkward:normalized", "Normalize wrapper"),
        ("awkward:normalized_rewards", "Normalize wrapper"),
        ("awkward:vector", "must be one gymnasium.Env"),
        ("awkward:misspelt", "Did you mean: `CartPole`"),
        ("awkward:OldReset-v0", "argument 'seed'"),
        ("awkward:OldStep-v0", "terminated, truncated"),
        ("awkward:OldStep", "terminated, truncated"),
        ("json:Game-v0", "`Game` doesn't exist.*module:function"),
        ("mine.py:Game", "write mine:Thing"),
        ("os:getcwd", "gives a str"),
    ],
)
def test_an_unusable_environment_gets_one_accurate_line(env, message, command):
    with pytest.raises(SystemExit, match=message):
        command(f"--env {env}")


@pytest.mark.parametrize(
    ("reward", "observation", "message"),
    [({"a": 1, "b": 2}, (0, 0), "not one finite number"), (1, None, "the observation None")],
)
def test_a_step_of_the_wrong_type_gets_one_line_too(reward, observation, message):
    class Odd(awkward.Stairs):
        observation_space = gym.spaces.Tuple([gym.spaces.Discrete(4)] * 2)

        def show(self):
            return self.stair, 0

        def step(self, action):
            self.stair += 1
            return observation if self.stair > 1 else (0, 0), reward, False, False, {}

    with pytest.raises(InputError, match=message):
        lander.run(env=Odd)


def test_a_large_observation_is_still_finite():
    fits = environments.test_for(gym.spaces.Box(0, 999, (2,), np.float16))
    assert fits(np.float16([300, 1]))
    assert not fits(np.float16([np.inf, 1]))


def test_a_registered_numpy_threshold_is_saved_as_a_number(monkeypatch):
    monkeypatch.setattr(gym.spec("Corridor-v0"), "reward_threshold", np.float32(1))
    lander.run("run", env="Corridor-v0", steps=1, quiet=True)
    assert storage.load_result("run")["threshold"] == 1


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ModuleNotFoundError, "import a_package_that_is_not_installed"),
        (FileNotFoundError, "open('prices.csv')"),
        (BrokenPipeError, "raise BrokenPipeError"),
        (TypeError, "import gymnasium; gymnasium.register('Faulty-v0', lambda: len(3))"),
    ],
)
def test_the_users_own_error_is_not_mistaken_for_bad_input(error, code, command, monkeypatch):
    name = f"faulty_{error.__name__}"
    monkeypatch.syspath_prepend(Path.cwd())
    Path(f"{name}.py").write_text(code)
    with pytest.raises(error):
        command(f"--env {name}:Faulty-v0")


def test_an_error_in_making_the_users_environment_is_their_own(command):
    with pytest.raises(ValueError, match=r"^my own mistake$"):
        command("--env awkward:Broken")
    assert os.listdir() == []


def test_only_an_environment_that_draws_is_advised_a_window(command):
    assert "--watch" not in command("--env awkward:Textual --steps 9 --env-arg max_episode_steps=5")
    assert "--watch" in command("--env CartPole-v1 --steps 9")


def test_an_error_in_the_users_environment_is_shown_after_a_save(command):
    with pytest.raises(ConnectionError, match="hung up"):
        command("--env awkward:Fragile --out run --check-every 9000")
    assert storage.Saved("run").history["steps"][-1] > 500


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
    assert agent.observation_space == SPACES[space]
    assert agent.policy()(observation) == agent.greedy(flat)
