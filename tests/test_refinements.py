"""Each idea of chapter 5 has a test that fails without it."""

from itertools import islice

import awkward
import gymnasium as gym
import numpy as np
import pytest

import lander
import nn
import refinements
from benchmarks import tasks
from benchmarks.generated import Generated, judge
from examples.noughts import Noughts
from plumbing.dqn import plans


def trained(env, **changes):
    _, agent, env = plans.prepare(env=env, **changes)
    list(lander.train(agent, env))
    return agent, env


def score(agent, env, episodes):
    return np.mean([lander.play(agent, env, 2**31 + n) for n in range(episodes)])


@pytest.mark.parametrize("number", [200, 201, 203, 204])
def test_the_network_agrees_with_the_table_on_a_generated_task(number):
    task = Generated(number, side=2 if number % 2 else 4)
    policy_score, q_error = judge(trained(task, steps=12_000)[0], task)
    assert policy_score > 0.9
    assert q_error < 0.2


@pytest.mark.parametrize(
    ("odds", "mean", "best"), [({}, -4.05, 0), (dict(sure=1, usual=0, rare=50, chance=0.1), 5, 1)]
)
def test_q_is_the_mean_return_however_rare_the_surprise(odds, mean, best):
    agent, _ = trained(awkward.Gamble, env_args=odds, steps=6000, exploration=1)
    q = agent.values(np.eye(4)[0])
    assert (q.argmax(), q[1]) == (best, pytest.approx(mean, abs=1.8))


def test_a_gauge_counts_every_state_once_whatever_the_sizes_of_its_batches():
    x, gauge = np.random.default_rng(0).normal([1e6, 0], [1, 1e-6], (500, 2)), refinements.Gauge(2)
    for batch in np.split(x, [100, 101, 350]):
        gauge.add(batch)
    assert gauge.mean == pytest.approx(x.mean(axis=0), rel=1e-9, abs=0)
    assert gauge.variance == pytest.approx(x.var(axis=0), rel=1e-9, abs=0)


def test_a_rare_1_among_0s_is_scaled_to_no_more_than_3():
    layer, gauge = refinements.Rescale(500, (1,)), refinements.Gauge(500)
    gauge.add(np.eye(500))
    layer.fit(gauge, (1,))
    assert layer.forward(np.eye(500)).max() == pytest.approx(3, abs=0.01)


def test_rescale_matches_finite_differences():
    layer = refinements.Rescale(4, (1, 2, 3, 4))
    assert nn.check_layer(layer, np.random.default_rng(0).normal(size=(5, 4))) < 1e-7


def test_units_make_no_difference_and_values_come_back_in_them():
    factors = np.array([1024, 1 / 64, 8, 1])
    states = np.random.default_rng(0).normal(0, 0.1, (9, 4))
    usual, _ = trained("CartPole-v1", steps=1000)
    odd, _ = trained(lambda: tasks.in_units("CartPole-v1", factors, 0, 4096), steps=1000)
    assert odd.values(states * factors) == pytest.approx(4096 * usual.values(states), rel=1e-3)


@pytest.mark.parametrize("where", ["reward", "cue"])
def test_one_freak_number_does_not_spoil_a_scale_for_good(where):
    agent, env = trained(awkward.Glitch, env_args={"where": where}, steps=3000, buffer_size=1000)
    assert score(agent, env, 200) > 0.95
    assert agent.rescale.scale[0] > 0.5


def test_a_rare_prize_is_not_scaled_far_beyond_what_the_network_can_reach():
    odds = dict(usual=0, rare=1, chance=0.004)
    agent, _ = trained(awkward.Gamble, env_args=odds, steps=3000, warmup=9999)
    assert 1 < agent.reward_scale < 60  # by its root mean square, it would be about 180


def test_measuring_goes_on_after_the_warm_up():
    class Late(awkward.Glitch):
        def show(self):
            return super().show() * (self.calls > 500) / 1000

    agent, _ = trained(Late, env_args={"where": ""}, steps=1000)
    assert agent.rescale.scale[0] > 1000


def test_roaming_reaches_what_single_random_moves_do_not_and_ends_with_the_plunge():
    def furthest(**changes):
        agent, _ = trained("MountainCar-v0", steps=3000, warmup=9999, **changes)
        return np.ptp(agent.replay.columns.state[:3000, 1])  # of its speeds

    assert furthest(exploration=1) > 1.5 * furthest(exploration=1, longest_roam=1)
    assert furthest(exploration=1e-9) < furthest(exploration=1) / 1.5


def test_n_step_returns_join_greedy_moves():
    agent, _ = trained("MountainCar-v0", steps=600, gamma=0.5)
    assert agent.replay.columns.discount[300:590].min() == 0.5**agent.settings.n_step < 0.5


def test_no_n_step_return_runs_through_a_random_action_or_into_another_loop():
    _, agent, env = plans.prepare(env="MountainCar-v0", gamma=0.5)
    list(islice(lander.train(agent, env), 100))  # the warm-up is all random
    assert set(agent.replay.columns.discount[:99]) == {0.5}
    next(lander.train(agent, env))
    assert len(agent.replay) == 100


def test_replacing_learn_loses_no_schedule():
    class OwnLearn(refinements.Tuned):
        learn = lander.Agent.learn

    ours, theirs = (trained("CartPole-v1", agent=k, steps=600)[0] for k in (None, OwnLearn))
    assert np.array_equal(ours.network.params, theirs.network.params)
    assert theirs.optimiser.lr == pytest.approx(0.01 * theirs.settings.lr)


@pytest.mark.parametrize(
    ("env", "changes", "actions"),
    [
        ("CartPole-v1", {}, [0, 1, 0, 1]),
        ("CartPole-v1", {"hold": 3}, [0, 0, 0, 1]),
        ("CartPole-v1", {"hold": 3, "hold_in_play": False}, [0, 1, 0, 1]),
        ("LunarLander-v3", {}, [0, 1, 0, 1]),
    ],
)
def test_a_given_hold_plays_as_it_was_trained_and_the_lander_plays_freely(env, changes, actions):
    _, agent, env = plans.prepare(env=env, **changes)
    wishes = iter(np.array([0, 1, 0, 1]))
    agent.greedy = lambda _: next(wishes)
    policy = agent.policy()
    assert [policy(env.observation_space.sample()) for _ in range(4)] == actions


@pytest.mark.parametrize("changes", [{}, {"preset": "plain"}, {"double": True}, {"hold": 3}])
def test_no_illegal_move_is_played_or_wins_a_target(changes):
    agent, env = trained(Noughts, steps=800, warmup=100, **changes)  # or it raises
    score(agent, env, 20)
    batch = agent.replay.batch(np.arange(len(agent.replay)))
    free, goes_on = batch.next_state[:, :9] == 0, batch.discount > 0
    next_q = agent.target_network.forward(batch.next_state[:, :9])  # with no mask
    highest = batch.reward + batch.discount * np.where(free, next_q, -1e9).max(axis=1)
    assert (agent.targets(batch)[goes_on] <= highest[goes_on] + 1e-5).all()
    assert (next_q.argmax(axis=1) != np.where(free, next_q, -1e9).argmax(axis=1))[goes_on].any()


def test_a_policy_that_was_trained_with_masks_refuses_to_act_without_one():
    lander.run("run", env="Taxi-v4", env_args={"max_episode_steps": 5}, steps=50, quiet=True)
    policy, (observation, info) = lander.load("run").policy(), gym.make("Taxi-v4").reset(seed=0)
    assert info["action_mask"][policy(observation, info)]
    with pytest.raises(ValueError, match=r"policy\(observation, info\)"):
        policy(observation)
