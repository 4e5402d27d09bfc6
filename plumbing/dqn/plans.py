"""Turn what the user asked for into an agent and an environment, or refuse it before any work."""

import re
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, flatdim

import lander
import nn
import refinements
from lander import Agent
from plumbing.dqn import limits
from plumbing.dqn.fingerprints import fingerprint
from plumbing.dqn.guard import Guard
from plumbing.dqn.spaces import describe
from plumbing.environments import imported, name_of
from plumbing.errors import InputError, check_names

LANDER = "LunarLander-v3"
OURS = ("lander:Agent", "refinements:Tuned")
PRESETS = ("tuned", "plain")
CHECK_EVERY = 5000
OTHER_PROBLEM = "the environment has been edited since training, or has drawn a new layout"


@dataclass
class Plan:
    """What a run is, apart from its agent's settings. It names code, and never holds any."""

    agent: str
    env: str
    env_args: dict[str, Any] = field(default_factory=dict)
    check_every: int = CHECK_EVERY
    until_solved: bool = False
    threshold: float | None = None
    code: str | None = None  # a fingerprint; None if the code is unknown or has changed on the way
    signature: list[float] | None = None  # of the environment, if it can repeat itself


def agent_class(source: Any) -> type[Agent]:
    found = imported(source)
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise InputError(
            f"{name_of(source)} is not a subclass of lander.Agent. Give the class itself, "
            "or module:Class, such as refinements:Tuned."
        )
    return found


def class_for(agent: Any, preset: str, changes: Mapping[str, Any]) -> type[Agent]:
    check_names("preset", [preset], PRESETS)
    if agent is not None:
        return agent_class(agent)
    plain = preset == "plain" and changes.keys() <= limits.kinds(Agent).keys()
    return Agent if plain else refinements.Tuned


def defaults(kind: type[Agent], preset: str, env: Guard | None) -> dict[str, Any]:
    """The preset's values for this environment. Defaults that a variant declares come first."""
    settings = limits.settings_class(kind)
    if not issubclass(settings, refinements.Settings):
        return {}
    values = refinements.LANDER if env is None or env.is_lander else {}
    bases = settings.__mro__[: settings.__mro__.index(refinements.Settings)]
    own = {name for base in bases for name in vars(base)}
    values = asdict(refinements.PLAIN) if preset == "plain" else values
    return {name: value for name, value in values.items() if name not in own}


def prepare(
    agent: Any = None,
    env: Any = LANDER,
    env_args: Mapping[str, Any] | None = None,
    preset: str = "tuned",
    check_every: int = CHECK_EVERY,
    until_solved: bool = False,
    **changes: Any,
) -> tuple[Plan, Agent, Guard]:
    kind = class_for(agent, preset, changes)
    args = limits.checked("env_args", dict, dict(env_args or {}))
    if "render_mode" in args:
        raise InputError("render_mode would slow every episode. Use --watch or --gif after.")
    guard = Guard(env, args, limits.make_settings(kind, changes).seed)
    if until_solved and guard.threshold is None:
        raise InputError(f"{guard.name} has no reward_threshold to reach. Give --steps instead.")

    no_step_limit = {"steps": 10**9} if "episodes" in changes else {}
    settings = limits.make_settings(kind, defaults(kind, preset, guard) | no_step_limit | changes)
    if "warmup" in changes and settings.warmup > settings.steps:
        raise InputError(
            f"a warm-up of {settings.warmup:,} outlasts the {settings.steps:,} steps, so nothing "
            "would be learned. Give a smaller --warmup or more --steps."
        )
    check_every, signature = limits.checked("check_every", int, check_every), guard.signature()
    plan = Plan(name_of(kind), guard.name, args, check_every, until_solved, guard.threshold)
    plan.code = fingerprint(kind, guard.code)
    plan.signature = signature if signature == guard.signature() else None
    return plan, build(kind, settings, guard), guard


def build(kind: type[Agent], settings: lander.Settings, env: Guard) -> Agent:
    is_dqn = kind.greedy is Agent.greedy
    if is_dqn and not isinstance(env.action_space, Discrete):
        raise InputError(
            f"DQN picks the best of a few actions, but this environment's are {env.action_space}. "
            "Use one with Discrete actions, such as CartPole-v1."
        )
    spaces = env.observation_space, env.action_space
    limits.check_sizes(settings, *map(flatdim, spaces))
    trial = kind(settings, *spaces)
    network = trial.network
    if is_dqn:  # a dry run, to show up any gradient that `gather` could not know of
        network.backward(network.forward(np.zeros((2, trial.n_inputs))))
    if sum(np.size(getattr(*weight)) for weight in nn.weights_in(network)) != network.params.size:
        raise InputError(
            "some of the network's weights would never be trained. Add layers in make_network, "
            "and make each weight's d_ twin in its layer's __init__."
        )
    seen = trial.wrap(env)  # which may have spaces of its own
    return kind(settings, seen.observation_space, seen.action_space)


def warn_of_waste(agent: Agent, given: Mapping[str, Any]) -> None:
    for name, use in limits.idle_settings(agent).items():
        if name in given:
            print(f"note: {name} has no effect without {use}.", file=sys.stderr)
    if agent.settings.warmup >= agent.settings.steps:
        print(
            "note: all is warm-up, so nothing will be learned. Give more --steps.", file=sys.stderr
        )


def reopen(plan: Plan, agent: Agent, env: Any, args: Mapping[str, Any], draw: bool) -> Guard:
    """Make a saved agent's environment. Only the user may name a module: importing runs code."""
    if env is None and plan.env.startswith("<"):
        raise InputError(f"this run was trained on {plan.env}. Give it again as env, or --env.")
    if env is None and ":" in plan.env:
        raise InputError(f"this run imports its environment. If you trust it, add --env {plan.env}")
    source = plan.env if env is None else env
    guard = Guard(source, plan.env_args | dict(args), agent.settings.seed, draw)
    then, now = (name.rpartition(":")[2] for name in (plan.env, guard.name))
    if then != now and "<" not in then + now:
        raise InputError(f"this run was trained on {plan.env}, not {guard.name}. Give that.")
    check_spaces(agent, guard)
    return guard


def check_spaces(agent: Agent, env: Guard) -> None:
    for name in ("observation_space", "action_space"):
        space = getattr(agent.wrap(env), name)
        if describe(space) != describe(getattr(agent, name)):
            raise InputError(
                f"the {name} is now {space}, not the one that the agent learned. "
                "Use the environment as it was in training."
            )


def is_the_same_problem(plan: Plan, env: Guard) -> bool:
    """False after an edit, or if the environment draws a new layout each time that it is made."""
    then, now = plan.signature, env.signature()
    return then is None or (len(then) == len(now) and np.allclose(then, now, 1e-3, 0))


def command_for(flag: str, folder: Path, plan: Plan) -> str:
    """A line to paste, in the form that the user has: the installed command, or the script."""
    program = "lander" if Path(sys.argv[0]).name in ("lander", "lander.exe") else "python lander.py"
    path = str(folder) if re.fullmatch(r"[\w./\\:=,+-]+", str(folder)) else f'"{folder}"'
    agent = "" if plan.agent in OURS else f" --agent {plan.agent}"
    line = f"{program} {flag} {path}{agent}" + (f" --env {plan.env}" if ":" in plan.env else "")
    return line.replace("__main__:", f"{Path(sys.argv[0]).stem}:")
