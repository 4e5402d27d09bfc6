"""An agent of the user's own gets everything that ours does."""

import abc
import copy
import enum
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path

import awkward
import gymnasium as gym
import numpy as np
import pytest

import lander
import nn
import refinements
from examples import variants
from plumbing.dqn import plans, storage
from plumbing.errors import InputError
from refinements import Tuned
from replay import Transition

SMALL = {
    "env_args": {"max_episode_steps": 12},
    "env": "CartPole-v1",
    "steps": 200,
    "warmup": 50,
    "hidden": (8,),
    "quiet": True,
}
Memory = namedtuple("Memory", Transition._fields)
Namesake = namedtuple("Transition", "state action next_state reward done")


@pytest.fixture(autouse=True)
def short_tests(monkeypatch):
    monkeypatch.setattr("plumbing.dqn.playing.TEST_STEPS", 300)


class Plain(lander.Agent):
    def make_optimiser(self, params):
        return variants.RMSPropOptimiser(params, self.settings.lr)


class Softplus(nn.ELU):
    """Only a name of its own."""


class WithSoftplus(Tuned):
    def make_network(self, sizes):
        return nn.MLP(sizes, self.rng, Softplus)


class Gain(nn.Layer):
    """Its gradient is a new array each time, and its mixing matrix is random but never trained."""

    def __init__(self, size, rng):
        self.gain, self.d_gain, self.mix = np.ones(size), np.zeros(size), rng.random((size, size))

    def forward(self, x):
        self.x = x @ self.mix
        return self.x * self.gain

    def backward(self, d_y):
        self.d_gain = (d_y * self.x).sum(axis=0)
        return (d_y * self.gain) @ self.mix.T


class WithGain(Tuned, abc.ABC):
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


ALL = [*variants.VARIANTS, Plain, WithGain, WithDeque, Stacked]


@pytest.mark.parametrize("kind", ALL)
def test_a_variant_reopens_as_itself_and_goes_on_exactly_as_it_would_have(kind):
    kept = []

    class Kept(kind):
        def learn(self):
            kept[:] = [self]
            return super().learn()

    result = lander.run("run", agent=Kept, **SMALL)
    assert lander.test("run", agent=Kept)["test_returns"] == result["test_returns"]
    twins = [kept[0], storage.Saved("run").agent("last", Kept)]
    for agent in twins:
        agent.settings.steps = 300
        list(lander.train(agent, gym.make("CartPole-v1")))
    assert np.array_equal(twins[0].network.params, twins[1].network.params)
    assert np.array_equal(twins[0].target_network.params, twins[1].target_network.params)
    assert lander.resume("run", Kept, steps=250, quiet=True)["steps"] >= 250


@pytest.mark.parametrize("kind", [lander.Agent, Tuned, *variants.VARIANTS, WithDeque])
def test_every_variant_obeys_a_mask_in_a_loop_of_the_users_own(kind):
    env = awkward.Guarded()
    settings = plans.settings_for(kind, {"steps": 900, "warmup": 50, "lr": 0.01, "hidden": (16,)})
    agent = kind(settings, env.observation_space, env.action_space)
    list(lander.train(agent, env))
    assert lander.play(agent, env, 0) == -2


class Phase(enum.Enum):
    EARLY, LATE = 1, 2


@dataclass
class Stage:
    number: int


FIRST, SECOND, ZEROS = Stage(1), Stage(2), np.zeros(2)


def holding(first, later):
    class Holder(Tuned):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.thing = first()

        def learn(self):
            self.thing = later(self)
            return super().learn()

    return Holder


@pytest.mark.parametrize(
    "thing",
    [
        {(1, 2): [np.float32(0.1), None, {3}], "b": deque([1.5, float("inf")], maxlen=2)},
        Counter({(0, 1): 2, 7: 1}),
        [np.arange(3, dtype=np.int8)] * 200,
        Memory(1, 2, 3, np.zeros((2, 0)), np.array(True)),
        Namesake(1, 2, 3, 4, 5),
    ],
)
def test_the_listed_types_come_back_exactly(thing):
    kind = holding(dict, lambda _: thing)
    lander.run("run", agent=kind, **SMALL)
    assert repr(storage.Saved("run").agent("last", kind).thing) == repr(thing)


def test_a_modules_constants_are_neither_overwritten_nor_lost():
    kind = holding(lambda: [FIRST, ZEROS, np.frombuffer(bytes(8))], lambda a: a.thing)
    later = holding(lambda: [], lambda a: [FIRST, np.ones(2), np.ones(1)])
    lander.run("run", agent=later, **SMALL)
    stage, ones, one = storage.Saved("run").agent("last", kind).thing
    assert stage is FIRST
    assert (ones.sum(), one.sum(), ZEROS.sum()) == (2, 1, 0)


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (lambda: Phase.EARLY, lambda _: Phase.LATE),
        (dict, lambda _: {b"key": 1}),
        (lambda: defaultdict(int), lambda _: defaultdict(int, a=1)),
        (OrderedDict, lambda _: OrderedDict(a=1)),
        (types.SimpleNamespace, lambda _: types.SimpleNamespace(steps=3)),
        (list, lambda agent: [copy.deepcopy(agent.network)]),
        (list, lambda _: (n for n in range(3))),  # which cannot even be copied
        (lambda: nn.mse, lambda _: nn.huber),
        (lambda: FIRST, lambda _: SECOND),
        (lambda: reduce(lambda rest, _: [rest], range(2000), []), lambda agent: agent.thing),
    ],
)
def test_anything_else_stops_neither_training_nor_test_but_resume_names_it(first, later, capsys):
    kind = holding(first, later)
    result = lander.run("run", agent=kind, **SMALL | {"warmup": 5})  # so every check has it
    assert lander.test("run", agent=kind)["test_returns"] == result["test_returns"]
    assert "agent.thing could not be restored" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"cannot restore agent\.thing .* holds only numbers"):
        lander.resume("run", kind, steps=300)
    assert Phase.EARLY.value == FIRST.number == 1


def test_an_agent_that_reads_the_bounds_of_its_space_has_one_score():
    class Bounded(Tuned):
        def wrap(self, env):
            high = self.observation_space.high
            return gym.wrappers.TransformObservation(env, lambda x: x / high, env.observation_space)

    result = lander.run("run", agent=Bounded, **SMALL)
    assert lander.test("run", agent=Bounded)["test_returns"] == result["test_returns"]
    assert lander.load("run", Bounded).observation_space.high[0] == pytest.approx(4.8)


def test_quantile_regression_learns_the_whole_spread_of_a_gamble():
    task = {"env": awkward.Gamble, "env_args": {"usual": 2, "rare": -6, "chance": 0.25}}
    _, agent, env = plans.prepare(variants.Quantile, steps=3000, exploration=1, lr=0.01, **task)
    list(lander.train(agent, env))
    quantiles = agent.quantiles(agent.network, np.eye(4)[0])[1] / agent.reward_scale
    assert (quantiles[1], quantiles[-2], quantiles.mean()) == pytest.approx((-6, 2, 0), abs=0.7)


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
    with pytest.raises(InputError, match=r"add --agent .*test_variants:WithSoftplus"):
        lander.load("run")
    with pytest.raises(InputError, match="WithSoftplus, not Tuned"):
        lander.load("run", agent=Tuned)


@pytest.mark.parametrize(
    ("owner", "name", "edit"),
    [
        (Softplus, "forward", lambda self, x: np.maximum(x, 0)),
        (WithSoftplus, "make_network", Tuned.make_network),
        (WithSoftplus, "make_network", lambda s, _: nn.MLP([4, 9, 2], s.rng, Softplus)),
        (WithSoftplus, "make_network", lambda s, _: nn.MLP([4, 2], s.rng)),
    ],
)
def test_a_run_whose_network_was_edited_is_refused_but_not_called_damaged(
    owner, name, edit, monkeypatch
):
    lander.run("run", agent=WithSoftplus, **SMALL)
    monkeypatch.setattr(owner, name, edit)
    for tool in (lander.load, lander.resume):
        with pytest.raises(InputError, match="Undo any change"):
            tool("run", WithSoftplus)


def test_shaping_changes_what_is_learned_from_and_never_a_score():
    class Flattered(Tuned):
        def wrap(self, env):
            env = gym.wrappers.TransformReward(env, lambda reward: 1000)
            return gym.wrappers.TimeLimit(env, 5)

    result = lander.run("run", agent=Flattered, **SMALL)
    history = storage.Saved("run").history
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


def test_a_variants_own_defaults_need_not_be_values_that_we_know():
    @dataclass
    class Unusual(refinements.Settings):
        clip: float = None
        activation: str = "softplus"

    class Mine(WithSoftplus):
        settings: Unusual

    lander.run("run", agent=Mine, **SMALL)
    assert lander.load("run", Mine).settings.activation == "softplus"
