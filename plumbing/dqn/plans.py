"""Turn what the user asked for into an agent and an environment, or refuse it before any work."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, get_args, get_origin, get_type_hints

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete, flatdim

import nn
import refinements
from lander import Agent, Env, Settings
from plumbing.environments import Checked, imported, name_of
from plumbing.errors import InputError, check_names, check_range

LANDER = "LunarLander-v3"
OURS = ("lander:Agent", "refinements:Tuned")
COUNTS = "steps episodes check_every buffer_size warmup update_every copy_every longest_roam"
FRACTIONS = "gamma epsilon_decay epsilon_min epsilon_glide lr_decay"
RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(COUNTS.split(), (1, 10**9)),
    **dict.fromkeys(FRACTIONS.split(), (0, 1)),
    **dict.fromkeys(["lr", "input_scale", "reward_scale"], (1e-12, 10**9)),
    **dict.fromkeys(["tau", "exploration"], (1e-9, 1)),
    **dict.fromkeys(["hidden", "batch_size", "hold", "n_step"], (1, 100_000)),
    "seed": (0, 2**32 - 1),
}
CHOICES: dict[str, Any] = {"activation": nn.ACTIVATIONS, "loss": nn.LOSSES}
CHOICES |= {"target_update": ("soft", "copy", "none"), "preset": ("tuned", "plain")}
TYPES = {bool: bool | np.bool_, int: Integral, float: Real}


@dataclass
class Plan:
    """What a run is, apart from its agent's settings. It names code, and never holds any."""

    agent: str
    env: str
    env_args: dict[str, Any]
    threshold: float | None
    test_seed: int  # of the first test episode
    check_every: int | None = None
    until_solved: bool = False


def prepare(
    agent: Any = None,
    env: Any = LANDER,
    env_args: Mapping[str, Any] | None = None,
    preset: str = "tuned",
    check_every: int | None = None,
    until_solved: bool = False,
    **changes: Any,
) -> tuple[Plan, Agent, Checked]:
    is_plain = checked("preset", str, preset) == "plain" and changes.keys() <= kinds(Agent).keys()
    kind = agent_class(agent or (Agent if is_plain else refinements.Tuned))
    args = dict(env_args or {})
    seed = settings_for(kind, changes).seed
    made = Checked(env, args, seed)
    if until_solved and made.threshold is None:
        raise InputError(f"{made.name} has no reward_threshold to reach. Give --steps instead.")
    no_step_limit = {"steps": 10**9} if "episodes" in changes else {}
    settings = settings_for(kind, defaults(kind, preset, made.is_lander) | no_step_limit | changes)
    every = checked("check_every", int | None, check_every) or (5000 if until_solved else None)
    first = test_seed(seed)
    plan = Plan(name_of(kind), made.name, args, made.threshold, first, every, until_solved)
    return plan, build(kind, settings, made), made


def test_seed(seed: int) -> int:
    """Training draws its seeds below 2^31, and checks take theirs from just below 2^32."""
    return 2**31 + 100 + 200 * (seed % 10**7)


def agent_class(source: Any) -> type[Agent]:
    found = imported(source)
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise InputError(f"{name_of(source)} is not a subclass of lander.Agent. Give module:Class.")
    return found


def kinds(agent: type[Agent]) -> dict[str, Any]:
    """The type of each setting in the class that an agent names with `settings: ...`."""
    kind = get_type_hints(agent)["settings"]
    hints = get_type_hints(kind)
    for base in kind.__mro__[:-1]:
        untyped = hints.keys() & vars(base).keys() - inspect.get_annotations(base).keys()
        if untyped or "__dataclass_fields__" not in vars(base):
            remedy = "Put @dataclass above it, and give each setting a type: `lr: float = 0.01`."
            raise InputError(f"{base.__name__} would be ignored. {remedy}")
    return {field.name: hints[field.name] for field in fields(kind)}


def defaults(agent: type[Agent], preset: str, is_lander: bool) -> dict[str, Any]:
    """The preset's values for this environment. Defaults that a variant declares come first."""
    bases = get_type_hints(agent)["settings"].__mro__
    if refinements.Settings not in bases:
        return {}
    own = {name for base in bases[: bases.index(refinements.Settings)] for name in vars(base)}
    values = refinements.LANDER if is_lander else {}
    values = asdict(refinements.PLAIN) if preset == "plain" else values
    return {name: value for name, value in values.items() if name not in own}


def settings_for(agent: type[Agent], values: Mapping[str, Any]) -> Any:
    """A variant's own defaults pass unchecked, or its runs could train and then not reopen."""
    types, kind = kinds(agent), get_type_hints(agent)["settings"]
    check_names("setting", values, types)
    changed = {n: value for n, value in values.items() if repr(value) != repr(getattr(kind(), n))}
    return kind(**{name: checked(name, types[name], value) for name, value in changed.items()})


def checked(name: str, kind: Any, value: Any) -> Any:
    """The value as a plain Python type, if it is of the kind and in the range declared."""
    if type(None) in get_args(kind):
        return None if value is None else checked(name, get_args(kind)[0], value)
    if get_origin(kind) is tuple:
        values = value if isinstance(value, Iterable) else [value]
        return tuple(checked(name, get_args(kind)[0], v) for v in values)
    if kind in TYPES:
        if not isinstance(value, TYPES[kind]):
            raise InputError(f"{name} is {value!r}; give a value of the type {kind.__name__}.")
        value = kind(value)
        check_range(name, value, *RANGES.get(name, (-np.inf, np.inf)))
    if name in CHOICES:
        check_names(name, [value], CHOICES[name])
    return value


def build(kind: type[Agent], settings: Settings, env: Env) -> Agent:
    is_dqn = kind.greedy is Agent.greedy
    if is_dqn and not isinstance(env.action_space, Discrete):
        raise InputError(f"DQN needs Discrete actions, not {env.action_space}. Try CartPole-v1.")
    trial = new_agent(kind, settings, env.observation_space, env.action_space)
    network, seen = trial.network, trial.wrap(env)  # which may have spaces of its own
    if is_dqn:  # a dry run, to show up any gradient that `gather` could not know of
        network.backward(network.forward(np.zeros((2, trial.n_inputs))))
    if list(nn.weights_in(network)) != network.places:
        remedy = "Add layers in make_network, and make each weight's d_ twin in __init__."
        raise InputError(f"some of the network's weights would never be trained. {remedy}")
    if seen.has_wrapper_attr("update_running_mean"):
        remedy = "Leave it out: the default agent scales its own inputs and rewards."
        raise InputError(f"a run cannot save the statistics of a Normalize wrapper. {remedy}")
    return new_agent(kind, settings, seen.observation_space, seen.action_space)


def new_agent(kind: type[Agent], settings: Any, *spaces: gym.Space[Any]) -> Agent:
    """Refuses what would not fit, before anything is built."""
    try:
        inputs, actions = map(flatdim, spaces)
    except (ValueError, NotImplementedError):
        remedy = "Wrap the environment in FilterObservation or TransformObservation."
        raise InputError(f"a network needs a fixed size, not {spaces[0]}. {remedy}") from None
    if len(getattr(settings, "input_scale", [1])) not in (1, inputs):
        raise InputError(f"give --input-scale 1 value, or {inputs} values: one for each input.")
    sizes = [inputs, *settings.hidden, actions]
    slots = 4 * 2**30 // (8 * (inputs + actions) + 24)  # by the bytes of one, with any masks
    weights = sum(a * b for a, b in pairwise(sizes))
    check_range("buffer_size (for 4 GiB of memory)", settings.buffer_size, 1, slots)
    check_range("the number of weights (see hidden)", weights, 1, 20_000_000)
    check_range("batch_size (for this network)", settings.batch_size, 1, 10**8 // sum(sizes))
    check_range("warmup (to cover n_step)", settings.warmup, getattr(settings, "n_step", 1), 10**9)
    return kind(settings, *spaces)


def reopen(plan: Plan, agent: Agent, env: Any, args: Any = None, draw: bool = False) -> Checked:
    """Make a saved agent's environment. Only the user may name a module: importing runs code."""
    if env is None and ("<" in plan.env or ":" in plan.env):
        raise InputError(f"a run imports nothing itself. If you trust it, add --env {plan.env}")
    made = Checked(env or plan.env, plan.env_args | dict(args or {}), agent.settings.seed, draw)
    then, now = (name.rpartition(":")[2] for name in (plan.env, made.name))
    if then != now and "<" not in then + now:
        raise InputError(f"this run was trained on {plan.env}, not {made.name}. Give that.")
    seen = agent.wrap(made)
    for name in ("observation_space", "action_space"):
        if flatdim(space := getattr(seen, name)) != flatdim(getattr(agent, name)):
            raise InputError(f"the {name} is now {space}. Make it as it was in training.")
    return made
