"""Present a saved file of an older format as one of the current format."""

import json
from collections import ChainMap
from dataclasses import asdict
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import flatdim

from plumbing.dqn import limits, packing
from plumbing.dqn.spaces import rebuild
from refinements import Tuned
from replay import PrioritizedReplay, Transition


def upgraded(meta: dict[str, Any], arrays: Any) -> tuple[dict[str, Any], Any]:
    if meta["format"] == 1 and meta["settings"].pop("dueling"):
        arrays = ChainMap(without_dueling(meta, arrays), arrays)
    return packed(meta, arrays) if meta["format"] < 3 else (meta, arrays)


def packed(meta: dict[str, Any], arrays: Any) -> tuple[dict[str, Any], Any]:
    """Formats 1 and 2 name the arrays of the only agent they knew. Build that, and pack it."""
    old, log, counters = meta["settings"], meta.get("log"), meta.get("counters")
    plan = {name: old.pop(name) for name in ("env", "env_args", "check_every")}
    plan["threshold"] = getattr(gym.registry.get(plan["env"]), "reward_threshold", None)
    old["gamma"] **= 1 / old["hold"]  # it was per decision
    old["normalize"] &= bool(counters and counters["decisions"] < old["warmup"])  # else it is set
    settings = limits.make_settings(Tuned, old | ({"steps": log["budget"]} if log else {}))
    spaces = [rebuild(meta[f"{x}_space"]) for x in ("observation", "action")]
    limits.check_sizes(settings, *map(flatdim, spaces))
    agent: Any = Tuned(settings, *spaces)

    def fill(prefix: str, **places: Any) -> None:
        for name, place in places.items():
            place[:] = arrays[prefix + name].reshape(place.shape)

    policy = {"online": agent.network.params, "target": agent.target_network.params}
    policy |= {"input_centre": agent.rescale.centre, "input_scale": agent.rescale.scale}
    fill("best_" if log else "", **policy)
    best, bests = packing.pack(agent, leave_out=("replay", "optimiser"))
    states = np.eye(2, agent.n_inputs)
    bests |= {"states": states, "qs": agent.values(states)}
    new = {f"best.{name}": array.copy() for name, array in bests.items()}
    meta |= {"plan": plan | {"agent": "refinements:Tuned"}, "settings": asdict(settings)}
    if log and counters:
        fill("", **policy, adam_mean=agent.optimiser.mean, adam_square=agent.optimiser.square)
        agent.steps, agent.episodes = counters["steps"], counters["episodes"]
        agent.transitions, agent.replay.added = counters["decisions"], counters["added"]
        agent.updates = agent.optimiser.steps = counters["updates"]
        agent.rng.bit_generator.state = counters["rng"]
        size, replay = len(agent.replay), agent.replay
        fill("replay_", **{n: getattr(replay.columns, n)[:size] for n in Transition._fields})
        replay.columns.reward[:size] /= agent.reward_scale  # they were stored scaled
        if isinstance(replay, PrioritizedReplay):
            replay.tree.set(np.arange(size), arrays["priorities"])
            replay.highest = float(arrays["highest_priority"])
        meta["last"], lasts = packing.pack(agent)
        new |= lasts | {
            "episodes": np.pad(arrays["episodes"], [(0, 0), (0, 2)], constant_values=np.nan)
        }
        meta["plan"]["until_solved"], mean = log.pop("until_solved"), log.pop("best_mean")
        del log["budget"], log["next_check"]
        log["record"] = [] if mean is None else [mean] * 100
    return json.loads(json.dumps(meta | {"best": best})), new


def without_dueling(meta: dict[str, Any], arrays: Any) -> dict[str, Any]:
    """In format 1, the last layer may give an advantage for each action, and then a value.

    Q = value + advantage - the mean advantage is linear, so it folds into that layer's weights.
    """
    inputs, actions = (flatdim(rebuild(meta[f"{x}_space"])) for x in ("observation", "action"))
    last_layer = ([inputs, *meta["settings"]["hidden"]][-1] + 1) * (actions + 1)
    weights = np.vstack([np.eye(actions) - 1 / actions, np.ones(actions)])
    gradients = np.vstack([np.eye(actions), np.full(actions, 1 / actions)])
    folds = dict.fromkeys(("online", "target", "best_online", "best_target"), weights)
    folds |= {"adam_mean": gradients, "adam_square": gradients**2}  # the squares are approximate
    folded = {}
    for name in folds.keys() & arrays.keys():
        rest, last = np.split(arrays[name], [-last_layer])
        last = last.reshape(-1, actions + 1) @ folds[name]
        folded[name] = np.concatenate([rest, last.ravel()], dtype=np.float32)
    return folded
