"""Present a saved file of an older format as one of the current format."""

from collections import ChainMap
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim

from plumbing.spaces import rebuild


def upgraded(meta: dict[str, Any], arrays: Any) -> tuple[dict[str, Any], Any]:
    if meta["format"] == 1 and meta["settings"].pop("dueling"):
        arrays = ChainMap(without_dueling(meta, arrays), arrays)
        meta["retired"] = "the dueling head of an older release"
    return meta, arrays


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
