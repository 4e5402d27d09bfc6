"""What three settings do to the default agent on the lander."""

from pathlib import Path
from typing import Any

import lander
from sweep import sweep

BRIEF: dict[str, Any] = {"steps": 60_000}
SETTINGS: Any = {"lr": [0.0003, 0.03], "gamma": [0.9, 0.999], "buffer_size": [100, 1000]}


def settings(seeds: int, out: Path, budget: dict[str, Any]) -> Any:
    sweep(SETTINGS, seeds, out, one_at_a_time=True, **BRIEF | budget)
    return lander.figures(out)["curves"]
