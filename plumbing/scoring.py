"""Score a policy: the checks that choose the best agent, and the test that reports on it."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, pstdev
from typing import Any

from lander_settings import Settings
from plumbing.averages import rounded
from plumbing.environments import Choose, Episode, for_agent, make_stock, play, reward_threshold

EPISODES = 100
AT_ONCE = 10


class Examiner:
    """Training draws its seeds below 2^31. Checks and the test each have their own, above it."""

    def __init__(self, settings: Settings) -> None:
        self.envs = [
            for_agent(make_stock(settings.env, settings.env_args), settings.hold)
            for _ in range(AT_ONCE)
        ]
        self.threshold = reward_threshold(self.envs[0])
        self.check_seeds, self.test_seeds = episode_seeds(settings.seed)

    def check(self, choose: Choose, bar: float) -> list[float]:
        """Scores of 100 episodes, or of fewer if the mean is clearly going to miss `bar`."""
        scores: list[float] = []
        for first in range(0, EPISODES, AT_ONCE):
            seeds = self.check_seeds[first : first + AT_ONCE]
            scores += [episode.score for episode in play(self.envs, choose, seeds)]
            if fmean(scores) + pstdev(scores) / math.sqrt(len(scores)) < bar:
                break
        return scores

    def test(self, choose: Choose) -> list[Episode]:
        return play(self.envs, choose, self.test_seeds)


def episode_seeds(seed: int) -> tuple[range, range]:
    first = 2**31 + 2 * EPISODES * seed
    return range(first, first + EPISODES), range(first + EPISODES, first + 2 * EPISODES)


def summarise(episodes: Sequence[Episode]) -> dict[str, Any]:
    scores = [episode.score for episode in episodes]
    return {
        "test_mean": fmean(scores),
        "test_std": pstdev(scores),
        "test_length": fmean(episode.length for episode in episodes),
        "test_endings": dict(Counter(episode.ending for episode in episodes)),
        "test_returns": scores,
    }


def in_words(summary: dict[str, Any], env: str) -> str:
    mean, endings = summary["test_mean"], Counter(summary["test_endings"])
    counts = f"{endings['end']} ended"
    if "LunarLander" in env:
        counts = f"{endings['landing']} landed, {endings['crash']} crashed"
    return (
        f"mean {rounded(mean)}, spread {rounded(summary['test_std'], mean)}, "
        f"length {summary['test_length']:.0f}; {counts}, {endings['time-out']} timed out"
    )
