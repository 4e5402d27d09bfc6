"""Present a saved file of an older format as one of the current format."""

import json
from typing import Any

import gymnasium as gym
import numpy as np

from plumbing.dqn import plans
from plumbing.dqn.packing import Packer, packed_best
from refinements import POWER, TYPICAL_RETURN, Tuned
from replay import PrioritizedReplay

GONE = "hold holds_in_play changes tolerance exploration updated_at returns inputs"


def upgraded(meta: Any, arrays: Any, spaces: Any) -> tuple[Any, Any]:
    if meta["format"] == 4:
        return meta, arrays
    settings, log = meta["settings"], meta.get("log", {})
    if meta["format"] == 1 and settings.pop("dueling"):
        fold_dueling(settings["hidden"], arrays, *map(gym.spaces.flatdim, spaces))
    meta = from_3(meta, arrays) if meta["format"] == 3 else from_2(meta, arrays, spaces)
    plan = {n: value for n, value in meta["plan"].items() if n not in ("code", "signature")}
    plan["test_seed"] = 2**31 + 100 + 200 * settings["seed"]
    kept = ("seconds", "checks", "best_steps", "solved_steps", "solved_seconds")
    log = {name: log.get(name) for name in kept}
    given = Packer().pack([plan, meta["settings"]], "given", inline=True)
    return meta | {"given": given, "log": log}, arrays


def from_3(meta: Any, arrays: Any) -> Any:
    """What `Tuned` measured becomes a setting, and a steady agent's two networks change places."""

    def renamed(node: Any) -> Any:
        node.pop("gradient_getters", None)
        if "dict" in node:
            node |= {"class": "dict", "items": node.pop("dict"), "any kind": True}
        return node

    settings = meta["settings"]
    trees = {name: meta[name] for name in ("last", "best") if name in meta}
    meta |= json.loads(json.dumps(trees), object_hook=renamed)
    steady = settings.pop("steady", None)
    for name in trees if steady is not None else ():
        parts, prefix = meta[name]["parts"], "best.agent." if name == "best" else "agent."
        old = {part: parts.pop(part) for part in GONE.split()}
        settings |= {"hold": old["hold"], "hold_in_play": old["holds_in_play"], "longest_roam": 1}
        settings["exploration"] = old["exploration"]
        settings["normalize"] &= parts["transitions"] < settings["warmup"]  # else keep its scales
        power = (TYPICAL_RETURN / parts["reward_scale"]) ** POWER
        parts["return_powers"] = {"class": "deque", "items": [power] * 100}
        if steady and "same" in parts["rescale"]:  # else its `values` is not Tuned's
            fast, slow = f"{prefix}network.params", f"{prefix}target_network.params"
            arrays[fast], arrays[slow] = arrays[slow], arrays[fast]
        settings["reward_scale"] = settings["reward_scale"] or None
        settings["update_every"] = settings["update_every"] or max(1, 4 // settings["hold"])
    return meta


def from_2(meta: Any, arrays: Any, spaces: Any) -> Any:
    """Formats 1 and 2 name the arrays of the only agent they knew. Build that, and pack it."""
    old, log, counters = meta["settings"], meta.get("log"), meta.get("counters")
    plan = {name: old.pop(name) for name in ("env", "env_args", "check_every")}
    plan["threshold"] = getattr(gym.registry.get(plan["env"]), "reward_threshold", None)
    old["gamma"] **= 1 / old["hold"]  # it was per decision
    old["normalize"] &= bool(counters and counters["decisions"] < old["warmup"])  # else it is set
    old |= {"longest_roam": 1, "steps": log["budget"] if log else old["steps"]}
    agent: Any = plans.new_agent(Tuned, plans.settings_for(Tuned, old), *spaces)
    policy = {"online": agent.network.params, "target": agent.target_network.params}
    policy |= {"input_centre": agent.rescale.centre, "input_scale": agent.rescale.scale}

    def fill(prefix: str, **places: Any) -> None:
        for name, place in places.items():
            place[:] = arrays[prefix + name].reshape(place.shape)

    fill("best_" if log else "", **policy)
    meta["best"], bests = packed_best(agent, np.eye(2, agent.n_inputs))
    arrays |= bests
    if log:
        fill("", **policy, adam_mean=agent.optimiser.mean, adam_square=agent.optimiser.square)
        agent.steps, agent.episodes = counters["steps"], counters["episodes"]
        agent.transitions, agent.replay.added = counters["decisions"], counters["added"]
        agent.updates = agent.optimiser.steps = counters["updates"]
        agent.rng.bit_generator.state = counters["rng"]
        size, replay = len(agent.replay), agent.replay
        fill("replay_", **{name: rows[:size] for name, rows in replay.columns._asdict().items()})
        replay.columns.reward[:size] /= agent.reward_scale  # they were stored scaled
        if isinstance(replay, PrioritizedReplay):
            replay.tree.set(np.arange(size), arrays["priorities"])
            replay.highest = float(arrays["highest_priority"])
        packer = Packer([agent.settings, *spaces])
        meta["last"] = packer.pack(agent, "agent")
        arrays |= packer.arrays
        arrays["episodes"] = np.pad(arrays["episodes"], [(0, 0), (0, 2)], constant_values=np.nan)
        plan["until_solved"] = log["until_solved"]
    return meta | {"plan": plan | {"agent": "refinements:Tuned"}}


def fold_dueling(hidden: list[int], arrays: Any, inputs: int, actions: int) -> None:
    """In format 1, the last layer may give an advantage for each action, and then a value.

    Q = value + advantage - the mean advantage is linear, so it folds into that layer's weights.
    """
    last_layer = ([inputs, *hidden][-1] + 1) * (actions + 1)
    weights = np.vstack([np.eye(actions) - 1 / actions, np.ones(actions)])
    gradients = np.vstack([np.eye(actions), np.full(actions, 1 / actions)])
    folds = dict.fromkeys(("online", "target", "best_online", "best_target"), weights)
    folds |= {"adam_mean": gradients, "adam_square": gradients**2}  # the squares are approximate
    for name in folds.keys() & arrays.keys():
        rest, last = np.split(arrays[name], [-last_layer])
        last = last.reshape(-1, actions + 1) @ folds[name]
        arrays[name] = np.concatenate([rest, last.ravel()], dtype=np.float32)
