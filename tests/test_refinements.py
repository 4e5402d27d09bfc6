from itertools import islice

import numpy as np
import pytest

import lander
import nn
import refinements
from benchmarks import tasks
from plumbing.dqn import plans, runs, scoring


def trained(env, **changes):
    _, agent, env = plans.prepare(env=env, **changes)
    list(lander.train(agent, env))
    return agent, env


def test_a_gauge_agrees_with_numpy_on_all_its_batches_at_once():
    x, gauge = np.random.default_rng(0).normal([1e6, 0], [1, 1e-6], (500, 2)), refinements.Gauge(2)
    for batch in np.split(x, 5):
        gauge.add(batch)
    assert gauge.mean == pytest.approx(x.mean(axis=0))
    assert gauge.variance == pytest.approx(x.var(axis=0), rel=1e-9, abs=0)


def test_a_third_value_in_a_later_batch_is_no_switch():
    gauge = refinements.Gauge(1)
    for batch in ([[0.0], [1.0]], [[0.0], [2.0]]):
        gauge.add(np.array(batch))
    assert not gauge.is_switch[0]


def test_rescale_matches_finite_differences():
    layer = refinements.Rescale(4, (1, 2, 3, 4))
    assert nn.check_layer(layer, np.random.default_rng(0).normal(size=(5, 4))) < 1e-7


def test_units_make_no_difference_and_values_come_back_in_them():
    factors, states = (
        np.array([1024, 1 / 64, 8, 1]),
        np.random.default_rng(0).normal(0, 0.1, (9, 4)),
    )
    usual, _ = trained("CartPole-v1", steps=1500)
    odd, _ = trained(lambda: tasks.in_units("CartPole-v1", factors, 0, 4096), steps=1500)
    assert odd.values(states * factors) == pytest.approx(4096 * usual.values(states), rel=1e-3)


@pytest.mark.parametrize(
    ("env", "hold"), [(tasks.Fast, 1), ("Taxi-v4", 1), ("Acrobot-v1", 2), ("MountainCar-v0", 4)]
)
def test_the_hold_suits_the_fastest_input_unless_it_is_given(env, hold):
    assert trained(env, steps=301)[0].hold == hold
    assert trained(env, steps=901, hold=3)[0].hold == 3


def test_news_ends_a_measured_hold():
    agent, _ = trained("LunarLander-v3", steps=2000, hold=0)
    agent.hold, state = 4, np.zeros(8)
    assert agent.keeps_holding(1, state, state + 0.01 * (np.arange(8) < 6))
    assert not agent.keeps_holding(1, state, np.eye(8)[7])  # a leg touches down
    assert not agent.keeps_holding(1, state, 9 * np.eye(8)[3])


def test_an_input_that_starts_to_vary_after_the_warm_up_is_learned():
    agent, env = trained(tasks.Late, steps=30_000)
    assert np.mean([episode.score for episode in scoring.episodes(agent, env, range(5))]) > 30


def test_no_n_step_return_runs_through_a_random_action_or_into_another_loop():
    _, agent, env = plans.prepare(env="MountainCar-v0", hold=1, gamma=0.5)
    list(islice(lander.train(agent, env), 100))  # the warm-up is all random
    assert set(agent.replay.columns.discount[:99]) == {0.5}
    next(lander.train(agent, env))
    assert len(agent.replay) == 100


def test_a_measured_hold_is_used_in_play_only_if_it_plays_better():
    result = lander.run(env=tasks.Parking, steps=12_000, quiet=True)
    assert (result["measured"]["hold"], result["measured"]["holds_in_play"]) == (4, False)


def test_a_given_hold_that_costs_score_is_dropped_in_play():
    result = lander.run(env=tasks.Fast, steps=12_000, hold=2, quiet=True)
    assert result["test_mean"] > 80  # holding, the best possible mean is 75


class Stubborn(tasks.Invented):
    """Pays for repeating the last action. The state is noise, so a free agent keeps switching."""

    last = None

    def move(self, action):
        reward, self.last, self.state = action == self.last, action, [self.np_random.normal()]
        return float(reward), False


class Dithering(refinements.Tuned):
    def greedy(self, states):
        return int(states[0] > 0)


def test_a_hold_that_pays_is_kept_in_play_and_in_the_saved_agent():
    result = lander.run("held", agent=Dithering, env=Stubborn, steps=8000, hold=4, quiet=True)
    assert result["test_mean"] == pytest.approx(87.5, abs=2)  # free, it would get 50
    assert lander.load("held", agent=Dithering).holds_in_play


def test_the_hold_is_tried_only_in_the_middle_of_a_run_and_at_its_end(monkeypatch):
    tried = []
    monkeypatch.setattr(runs.Run, "try_holding", lambda _, agent: tried.append(agent.steps))
    lander.run(env=tasks.Parking, steps=4000, hold=4, check_every=1000, quiet=True)
    assert tried == [2000, 4000]


@pytest.mark.parametrize(("age", "gap"), [(0, 2), (25_000, 3), (500_000, 4)])
def test_updates_thin_out_as_the_agent_ages(age, gap):
    _, agent, env = plans.prepare(
        env="MountainCar-v0", steps=age + 1200, warmup=3, n_step=3, hold=1
    )
    agent.steps = age
    list(lander.train(agent, env))
    assert agent.updates == pytest.approx(1200 / gap, abs=1)
