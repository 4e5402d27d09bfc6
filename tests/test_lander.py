import inspect
import re
import subprocess
import sys
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from conftest import SPACES
from gymnasium.envs.box2d.lunar_lander import heuristic

import lander
import nn
import refinements
from lander_settings import choose
from plumbing.environments import for_agent, make_stock, play
from plumbing.scoring import episode_seeds


def trained(decisions, preset="plain", **changes):
    settings = choose(preset, **{"env": "Corridor-v0", "warmup": 20, **changes})
    env = make_stock(settings.env, settings.env_args)
    agent = lander.Agent(settings, env.observation_space, env.action_space)
    infos = list(islice(lander.train(agent, for_agent(env, settings.hold)), decisions))
    return agent, agent.replay.batch(np.arange(len(agent.replay))), infos


def test_the_default_agent_learns_to_land():
    result = lander.run(steps=60_000, check_every=60_000, quiet=True)
    assert result["test_mean"] > 150
    assert result["test_endings"]["landing"] > 60


@pytest.mark.parametrize("seed", [0, 1])
def test_general_settings_keep_q_from_running_away_where_episodes_only_time_out(seed):
    agent, _, _ = trained(6000, "tuned", seed=seed, steps=6000, warmup=1000)
    assert agent.values(np.zeros(1)).max() == pytest.approx(0.99**2, abs=0.1)


def test_plain_dqn_learns_the_true_values():
    agent, _, _ = trained(4000, gamma=0.5, update_every=1, epsilon_min=1, tau=0.1)
    right = agent.values(np.array([[0], [1], [2]]))[:, 2]
    assert right == pytest.approx([0.25, 0.5, 1], abs=0.05)


def test_plain_dqn_is_the_same_with_every_extra_deleted():
    source = inspect.getsource(lander).partition("    # --- That was all of DQN")[0]
    bare = re.sub(r"^( +).*# extra.*\n(\1 +.*\n)*", "", source, flags=re.M)  # and what it governs
    assert len(bare.splitlines()) < len(source.splitlines()) - 10
    chapter = {}
    exec(re.sub("from refinements .*", "", bare), chapter)
    env = make_stock("CartPole-v1", {})
    settings = choose("plain", env="CartPole-v1", warmup=20)
    agent = chapter["Agent"](settings, env.observation_space, env.action_space)
    list(islice(chapter["train"](agent, env), 500))
    assert (agent.network.params == trained(500, env="CartPole-v1")[0].network.params).all()


def test_a_time_out_bootstraps_and_an_end_on_the_last_step_does_not():
    _, seen, infos = trained(900, env_args={"max_episode_steps": 3}, warmup=1000)
    assert all("episode" in info for info in infos[2::3])
    arrived = seen.next_state[:, 0] == 3
    assert arrived.any()
    assert seen.discount == pytest.approx(np.where(arrived, 0, 0.99))


def test_each_transition_is_one_real_step_although_the_env_resets_and_reuses_its_array():
    _, seen, _ = trained(300)
    assert set(seen.action) == {0, 1, 2}
    assert (seen.next_state[:, 0] == seen.state[:, 0] + seen.action - 1).all()


def test_an_n_step_transition_ends_at_a_time_out():
    _, seen, _ = trained(100, env_args={"max_episode_steps": 2}, n_step=3, gamma=0.5)
    assert list(seen.discount) == [0.25, 0.5] * 50


def test_held_actions_count_the_environments_own_steps_and_rewards():
    agent, _, infos = trained(200, env="CartPole-v1", hold=4, reward_scale=0.1)
    episodes = [info["episode"] for info in infos if "episode" in info]
    assert all(episode["r"] == episode["l"] for episode in episodes)
    ends = [info["steps"] for info in infos if "episode" in info]
    assert ends == list(np.cumsum([episode["l"] for episode in episodes]))
    assert 200 < agent.steps < 800


@pytest.mark.parametrize(
    ("target", "moved"), [("soft", [0.25, 0.4375]), ("copy", [0, 1]), ("none", [1, 1])]
)
def test_the_target_is_a_separate_network_that_follows_as_told(target, moved):
    agent, _, _ = trained(0, target_update=target, tau=0.25, copy_every=2)
    assert (agent.target_network.params == agent.network.params).all()
    start = agent.target_network.params.copy()
    agent.network.params += 1
    for agent.optimiser.steps, expected in enumerate(moved, 1):
        agent.update_target_network()
        assert agent.target_network.params - start == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("importance", [False, True])
def test_the_loss_is_weighted_but_priorities_come_from_the_bare_td_error(double, importance):
    agent, seen, _ = trained(200, prioritized=True, double=double, importance=importance, lr=0.05)
    slots = np.arange(len(seen.action))
    agent.replay.sample = lambda _: slots
    next_q = agent.target_network.forward(seen.next_state)
    chosen = (
        (agent.network if double else agent.target_network).forward(seen.next_state).argmax(axis=1)
    )
    target = seen.reward + seen.discount * next_q[slots, chosen]
    errors = target - agent.network.forward(seen.state)[slots, seen.action]
    weights = agent.replay.weights(slots, 0.4 + 0.6 * 200 / 400_000) if importance else 1
    assert agent.learn() == pytest.approx((weights * errors**2).mean(), rel=1e-4)
    assert agent.replay.tree.levels[0][slots] == pytest.approx((abs(errors) + 0.001) ** 0.6, 1e-4)


def test_rescale_matches_finite_differences():
    layer = refinements.Rescale(4, [1, 2, 3, 4])
    assert nn.check_layer(layer, np.random.default_rng(0).normal(size=(5, 4))) < 1e-7


def test_normalizing_makes_units_irrelevant_and_survives_a_constant_input():
    states, outputs = np.array([[1.0, 7], [3, 7], [2, 7]]), []
    for factor in (1, 1000):
        layer = refinements.Rescale(2, [1])
        layer.fit(factor * states)
        outputs.append(layer.forward(factor * states))
    assert np.array(outputs) == pytest.approx(np.array(2 * [[[-0.5, 0], [0.5, 0], [0, 0]]]))


def test_epsilon_and_the_learning_rate_decay_and_then_stay():
    agent, _, _ = trained(400, steps=100, lr_decay=0.9, epsilon_decay=0.5, epsilon_min=0.1)
    assert (agent.epsilon, agent.optimiser.lr) == pytest.approx((0.1, 0.0001))
    agent.episodes = 2
    assert agent.epsilon == 0.25


def test_two_processes_with_one_seed_learn_identical_weights_in_wind():
    program = (
        "import lander, itertools, hashlib, sys; from plumbing.environments import *\n"
        "env = make_stock('LunarLander-v3', {'enable_wind': True})\n"
        "settings = lander.choose(seed=int(sys.argv[1]), prioritized=True)\n"
        "agent = lander.Agent(settings, env.observation_space, env.action_space)\n"
        "list(itertools.islice(lander.train(agent, for_agent(env, 4)), 400))\n"
        "print(hashlib.sha1(agent.network.params).hexdigest())"
    )
    folder = lander.Path(lander.__file__).parent
    a, b, c = (
        subprocess.check_output([sys.executable, "-c", program, s], cwd=folder) for s in "112"
    )
    assert a == b != c


def test_a_test_tells_landings_crashes_and_time_outs_apart():
    def endings(pilot, **args):
        envs = [for_agent(make_stock("LunarLander-v3", args)) for _ in range(2)]
        episodes = play(
            envs, lambda states: np.array([pilot(envs[0], s) for s in states]), [1, 2, 3]
        )
        return {episode.ending for episode in episodes}

    assert endings(heuristic) == {"landing"}
    assert endings(lambda *_: 0) == {"crash"}
    assert endings(heuristic, max_episode_steps=50) == {"time-out"}


def test_no_episode_serves_two_purposes():
    seeds = [seed for run in range(3) for kind in episode_seeds(run) for seed in kind]
    assert len(set(seeds)) == 600
    assert min(seeds) >= 2**31


@pytest.mark.parametrize("changes", [{"env": "Corridor-v0"}, {"env": "CartPole-v1", "hold": 3}])
def test_a_loaded_policy_repeats_its_test_on_the_stock_environment(changes):
    result = lander.run("run", steps=1500, warmup=100, quiet=True, **changes)
    agent, env = lander.load("run"), gym.make(changes["env"])
    for seed, expected in zip(episode_seeds(0)[1][:5], result["test_returns"], strict=False):
        policy, (observation, _), score, over = agent.policy(), env.reset(seed=seed), 0, False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            score, over = score + reward, terminated or truncated
        assert score == expected


@pytest.mark.parametrize("space", [name for name in SPACES if name != "sequence"])
def test_any_flattenable_observation_trains_and_loads(space):
    args = {"space": space}
    result = lander.run("run", env="Shaped-v0", env_args=args, steps=30, warmup=10, quiet=True)
    assert result["solved_steps"] is result["threshold"] is None
    agent, observation = lander.load("run"), SPACES[space].sample()
    flat = gym.spaces.flatten(SPACES[space], observation)
    assert gym.spaces.flatten(agent.observation_space, observation) == pytest.approx(flat)
    assert agent.policy()(observation) == agent.greedy(flat)


def test_an_environment_with_no_time_limit_is_capped():
    env = for_agent(make_stock("CliffWalking-v1", {}))
    assert play([env], lambda states: np.zeros(1, int), [0]) == [(-1000, 1000, "time-out")]
