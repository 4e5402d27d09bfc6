import ast
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.box2d.lunar_lander import heuristic

import lander
import refinements
from plumbing.dqn import plans, playing, runs

ROOT = Path(lander.__file__).parent


def trained(transitions, preset="plain", env="Corridor-v0", env_args=None, **changes):
    agent = plans.prepare(None, env, env_args, preset, **{"warmup": 20, **changes})[1]
    steps = list(islice(lander.train(agent, gym.make(env, **env_args or {})), transitions))
    return agent, agent.replay.batch(np.arange(len(agent.replay))), steps


def test_the_default_agent_learns_to_land():
    _, agent, env = plans.prepare(steps=40_000)
    list(lander.train(agent, env))
    assert np.mean([lander.play(agent, env, 2**31 + n) for n in range(10)]) > 100


def test_the_default_keeps_q_from_running_away_where_episodes_only_time_out():
    agent, _, _ = trained(6000, "tuned", steps=6000)
    assert agent.values(np.zeros(1)).max() == pytest.approx(0.99**2, abs=0.1)


def test_plain_dqn_learns_the_true_values():
    agent, _, _ = trained(4000, gamma=0.5, update_every=1, epsilon_min=1, tau=0.1)
    right = agent.values(np.array([[0], [1], [2]]))[:, 2]
    assert right == pytest.approx([0.25, 0.5, 1], abs=0.05)


def test_the_chapter_runs_alone_in_an_empty_folder_and_knows_nothing_of_the_refinements():
    for name in ("nn.py", "replay.py", "lander.py"):
        shutil.copy(ROOT / name, name)
    program = (
        "import sys; sys.modules['plumbing'] = sys.modules['refinements'] = None\n"
        "import lander, gymnasium; env = gymnasium.make('CartPole-v1')\n"
        "spaces = env.observation_space, env.action_space\n"
        "agent = lander.Agent(lander.Settings(steps=1100), *spaces)\n"
        "list(lander.train(agent, env)); print(agent.updates, lander.play(agent, env, 0) > 0)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "26 True\n"
    assert not re.search(
        r"\bh[oe]ld|decision", ast.unparse(ast.parse(Path("lander.py").read_text()))
    )


@pytest.mark.parametrize("env", ["LunarLander-v3", "FrozenLake-v1"])
def test_with_every_switch_off_the_default_is_plain_dqn_bit_for_bit(env):
    env, weights = gym.make(env), []
    for kind, settings in (lander.Agent, lander.Settings()), (refinements.Tuned, refinements.PLAIN):
        agent = kind(replace(settings, steps=2000), env.observation_space, env.action_space)
        list(lander.train(agent, env))
        weights.append(agent.network.params.tobytes() + agent.target_network.params.tobytes())
    assert agent.updates > 200
    assert weights[0] == weights[1]


@pytest.mark.parametrize("double", [False, True])
def test_an_edit_to_the_td_target_changes_the_default_too(double, monkeypatch):
    monkeypatch.setattr(lander, "td_target", lambda reward, *_: np.full_like(reward, 2))
    agent, seen, _ = trained(1000, "tuned", double=double)
    assert agent.network.forward(seen.state).mean() == pytest.approx(2, abs=0.2)


def test_the_loop_stops_at_either_budget():
    assert trained(999, steps=50)[0].steps == 50
    assert trained(999, episodes=7)[0].episodes == 7


def test_a_time_out_bootstraps_and_an_end_on_the_last_step_does_not():
    _, seen, steps = trained(900, env_args={"max_episode_steps": 3}, warmup=1000)
    assert all(step.episode_over for step in steps[2::3])
    arrived = seen.next_state[:, 0] == 3
    assert arrived.any()
    assert seen.discount == pytest.approx(np.where(arrived, 0, 0.99))


def test_each_transition_is_one_real_step_although_the_env_resets_and_reuses_its_array():
    _, seen, _ = trained(300)
    assert set(seen.action) == {0, 1, 2}
    assert (seen.next_state[:, 0] == seen.state[:, 0] + seen.action - 1).all()


def test_an_n_step_transition_ends_at_a_time_out():
    changes = {"n_step": 3, "gamma": 0.5, "epsilon_decay": 0, "epsilon_min": 0}
    _, seen, _ = trained(100, env_args={"max_episode_steps": 2}, **changes)
    assert list(seen.discount[30:]) == [0.25, 0.5] * 35


def test_held_actions_count_the_environments_own_steps_and_discount_each():
    agent, seen, steps = trained(200, env="CartPole-v1", hold=4, reward_scale=0.1, gamma=0.5)
    assert all(step.score == step.length for step in steps)
    assert agent.steps == sum(
        step.length for step in steps if step.episode_over or step is steps[-1]
    )
    assert set(seen.discount) == {0, 0.5**4}
    assert set(seen.reward[seen.discount > 0]) == {1 + 0.5 + 0.25 + 0.125}


@pytest.mark.parametrize(
    ("target", "moved"), [("soft", [0.25, 0.4375]), ("copy", [0, 1]), ("none", [1, 1])]
)
def test_the_target_is_a_separate_network_that_follows_as_told(target, moved):
    agent, _, _ = trained(0, target_update=target, tau=0.25, copy_every=2)
    assert (agent.target_network.params == agent.network.params).all()
    start = agent.target_network.params.copy()
    agent.network.params += 1
    for agent.updates, expected in enumerate(moved, 1):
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


def test_epsilon_and_the_learning_rate_decay():
    agent, _, _ = trained(400, steps=400, lr_decay=0.9, epsilon_decay=0.5, epsilon_min=0.1)
    assert (agent.epsilon, agent.optimiser.lr) == pytest.approx((0.1, 0.0001))
    agent.episodes = 2
    assert agent.epsilon == 0.25


def test_two_processes_with_one_seed_learn_identical_weights_in_wind():
    program = (
        "import lander, refinements, gymnasium, hashlib, sys\n"
        "env = gymnasium.make('LunarLander-v3', enable_wind=True)\n"
        "settings = refinements.Settings(seed=int(sys.argv[1]), steps=1600, prioritized=True)\n"
        "agent = refinements.Tuned(settings, env.observation_space, env.action_space)\n"
        "list(lander.train(agent, env))\n"
        "print(hashlib.sha1(agent.network.params).hexdigest())"
    )
    a, b, c = (subprocess.check_output([sys.executable, "-c", program, s], cwd=ROOT) for s in "112")
    assert a == b != c


def test_a_test_tells_landings_crashes_and_time_outs_apart():
    def endings(pilot, **args):
        _, agent, env = plans.prepare(env_args=args)
        episodes = playing.games(agent, env, [1, 2, 3], np.inf, lambda state, _: pilot(env, state))
        return {episode.ending for episode in episodes}

    assert endings(heuristic) == {"landing"}
    assert endings(lambda *_: 0) == {"crash"}
    assert endings(heuristic, max_episode_steps=50) == {"time-out"}


def test_no_episode_serves_two_purposes_and_every_seed_is_one_that_numpy_takes():
    firsts = [plans.test_seed(seed) for seed in (0, 1, 20270104, 10**7 - 1, 2**32 - 1)]
    assert min(firsts) >= 2**31  # training draws below that
    assert max(firsts) + 10**7 < runs.CHECK_SEEDS[0] < runs.CHECK_SEEDS[-1] < runs.PLAY_OFF_SEEDS[0]
    assert runs.PLAY_OFF_SEEDS[-1] < 2**32
