"""An agent of the user's own gets everything that ours does."""

import sys
from collections import deque, namedtuple
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import lander
import nn
import refinements
from examples import variants
from exercises import solutions
from plumbing.dqn import plans, storage
from plumbing.errors import InputError
from refinements import Tuned
from replay import Transition

SMALL = {"env": "CartPole-v1", "steps": 600, "warmup": 50, "hidden": (8,), "quiet": True}
Memory = namedtuple("Memory", Transition._fields)


class WithMomentum(lander.Agent):
    def make_optimiser(self, params):
        return solutions.Momentum(params, self.settings.lr)


class WithSoftplus(Tuned):
    def make_network(self, sizes):
        return nn.MLP(sizes, self.rng, solutions.Softplus)


class Gain:
    """Its gradient is a new array each time, and its mixing matrix is random but never trained."""

    def __init__(self, size, rng):
        self.gain, self.d_gain, self.mix = np.ones(size), np.zeros(size), rng.random((size, size))

    def forward(self, x):
        self.x = x @ self.mix
        return self.x * self.gain

    def backward(self, d_y):
        self.d_gain = (d_y * self.x).sum(axis=0)
        return (d_y * self.gain) @ self.mix.T


class WithGain(Tuned):
    def make_network(self, sizes):
        network = super().make_network(sizes)
        network.layers.insert(1, Gain(sizes[1], self.rng))
        return network


class DequeReplay:
    """As the courses write it."""

    def __init__(self, rng):
        self.rng, self.memories = rng, deque(maxlen=150)

    def add(self, transition):
        self.memories.append(Memory(*transition))

    def sample(self, size):
        return self.rng.integers(len(self.memories), size=size)

    def batch(self, slots):
        return Transition(*map(np.array, zip(*(self.memories[s] for s in slots), strict=True)))


class WithDeque(Tuned):
    def make_replay(self):
        return DequeReplay(self.rng)


class Stacked(Tuned):
    def wrap(self, env):
        return gym.wrappers.FrameStackObservation(env, 2)


ALL = [*variants.VARIANTS, WithMomentum, WithSoftplus, WithGain, WithDeque, Stacked]


@pytest.mark.parametrize("kind", ALL)
def test_a_variant_reopens_as_itself_and_goes_on_exactly_as_it_would_have(kind):
    kept = []

    class Kept(kind):
        def learn(self):
            kept[:] = [self]
            return super().learn()

    result = lander.run("run", agent=Kept, **SMALL)
    assert lander.test("run", agent=Kept)["test_returns"] == result["test_returns"]
    saved = storage.Saved("run", "checkpoint.npz")
    twins = [kept[0], saved.revive(Kept, saved.meta["last"], saved.arrays)]
    for agent in twins:
        agent.settings.steps = 900
        list(lander.train(agent, gym.make("CartPole-v1")))
    assert np.array_equal(twins[0].network.params, twins[1].network.params)
    assert np.array_equal(twins[0].target_network.params, twins[1].target_network.params)
    assert lander.resume("run", Kept, steps=700, quiet=True)["steps"] >= 700


def test_a_layers_own_weights_are_trained_and_the_target_network_starts_as_a_true_copy():
    _, agent, env = plans.prepare(WithGain, "CartPole-v1", warmup=20)
    state = np.ones(4)
    assert np.array_equal(agent.network.forward(state), agent.target_network.forward(state))
    list(islice(lander.train(agent, env), 100))
    for network in (agent.network, agent.target_network):
        assert (network.layers[2].gain != 1).all()


@pytest.mark.parametrize("layer", [variants.DuelingHead(), variants.PReLU()])
def test_the_examples_layers_match_finite_differences(layer):
    assert nn.check_layer(layer, np.random.default_rng(0).normal(size=(5, 4))) < 1e-7


def test_a_weight_that_would_never_be_trained_is_refused(monkeypatch):
    def forgetful(self, size, rng):
        self.gain, self.mix = np.ones(size), np.eye(size)

    monkeypatch.setattr(Gain, "__init__", forgetful)
    with pytest.raises(AssertionError, match="never be trained"):
        nn.check_layer(Gain(3, None), np.ones((2, 3)))
    with pytest.raises(InputError, match="never be trained"):
        lander.run(agent=WithGain, **SMALL)


def test_a_variant_never_reopens_as_another_agent():
    lander.run("run", agent=WithSoftplus, **SMALL)
    with pytest.raises(InputError, match="add --agent test_variants:WithSoftplus"):
        lander.load("run")
    with pytest.raises(InputError, match="WithSoftplus, not Tuned"):
        lander.load("run", agent=Tuned)


@pytest.mark.parametrize(
    ("owner", "name", "edit"),
    [
        (solutions.Softplus, "forward", lambda self, x: np.maximum(x, 0)),
        (WithSoftplus, "make_network", Tuned.make_network),
        (WithSoftplus, "make_network", lambda s, _: nn.MLP([4, 9, 2], s.rng, solutions.Softplus)),
        (WithSoftplus, "make_network", lambda s, _: nn.MLP([4, 2], s.rng)),
    ],
)
def test_a_run_whose_network_was_edited_is_refused_but_not_called_damaged(
    owner, name, edit, monkeypatch
):
    lander.run("run", agent=WithSoftplus, **SMALL)
    monkeypatch.setattr(owner, name, edit)
    for tool in (lander.load, lander.resume):
        with pytest.raises(InputError, match="has changed since"):
            tool("run", WithSoftplus)


def test_shaping_changes_what_is_learned_from_and_never_a_score():
    class Flattered(Tuned):
        def wrap(self, env):
            env = gym.wrappers.TransformReward(env, lambda reward: 1000)
            return gym.wrappers.TimeLimit(env, 5)

    result = lander.run("run", agent=Flattered, **SMALL)
    history = storage.load_history("run")
    assert (history["return"] == 5).all()
    assert (history["obtained"] > 4000).all()
    assert 8 < result["test_mean"] == result["test_length"]
    assert result["solved_steps"] is None


def test_added_settings_become_flags_and_the_module_is_imported_only_if_named(command, capsys):
    Path("my_agent.py").write_text("from examples.variants import *\nclass Mine(Clipped): pass\n")
    line = "--agent my_agent:Mine --max-norm 0.25 --env CartPole-v1 --steps 400 --out run"
    assert "--watch run --agent my_agent:Mine" in command(line)
    assert lander.load("run", "my_agent:Mine").optimiser.max_norm == 0.25
    with pytest.raises(SystemExit):
        command("--agent my_agent:Mine --help")
    assert "a longer gradient" in capsys.readouterr().out
    del sys.modules["my_agent"]
    with pytest.raises(SystemExit, match="add --agent my_agent:Mine"):
        command("--test run")
    assert "my_agent" not in sys.modules


def test_a_variants_own_default_comes_before_the_landers_and_is_never_ignored():
    @dataclass
    class Brief(refinements.Settings):
        steps: int = 77

    @dataclass
    class Untyped(refinements.Settings):
        steps = 77

    class Mine(Tuned):
        settings: Brief

    assert plans.prepare(Mine)[1].settings.steps == 77
    Mine.__annotations__["settings"] = Untyped
    with pytest.raises(InputError, match="would be ignored"):
        plans.prepare(Mine)
