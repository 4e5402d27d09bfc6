"""One measurement, in a process of its own: `python -m benchmarks.jobs JSON` prints a JSON line."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import lander
from benchmarks.generated import Generated, judge
from benchmarks.peers import train_peer
from benchmarks.protocol import Referee
from benchmarks.tasks import TASKS
from plumbing.averages import running_mean
from plumbing.dqn.plans import prepare
from replay import Transition


def ours(seed: int, checks: bool = True, **changes: Any) -> dict[str, Any]:
    _, agent, env = prepare(seed=seed, **changes)
    referee = Referee(env.name, agent.policy, checks)
    referee.start()
    for _ in lander.train(agent, env):
        if referee.is_solved(agent.steps):
            break
    referee.stop()
    return referee.result()


def replay_cost(seed: int, slots: int, preset: str) -> dict[str, Any]:
    """Seconds per step with a full buffer. The two kinds take turns, so noise hits both alike."""
    agents = {}
    for name in ("uniform", "prioritized"):
        changes: Any = {"seed": seed, "buffer_size": slots, "prioritized": name == "prioritized"}
        _, agent, env = prepare(preset=preset, **changes)
        loop = lander.train(agent, env)
        while agent.updates < 100:
            next(loop)
        seen = agent.replay.batch(np.arange(len(agent.replay)))
        rows = [Transition(*row) for row in zip(*seen, strict=True)]
        for slot in range(slots):
            agent.replay.add(rows[slot % len(rows)])
        agents[name] = agent, loop
    costs = dict.fromkeys(agents, 0.0)
    for _ in range(20):
        for name, (agent, loop) in agents.items():
            began, first = time.process_time(), agent.steps
            while agent.steps < first + 500:
                next(loop)
            costs[name] += (time.process_time() - began) / (agent.steps - first) / 20
    return costs


def command(seed: int, flags: list[str]) -> dict[str, Any]:
    """The whole process of `python lander.py`, as a user runs it. Unix only, for its memory."""
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, lander.__file__, "--seed", str(seed), "--out", folder, *flags]
        began = time.perf_counter()
        process = subprocess.Popen(line, stdout=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - began
        result: dict[str, Any] = json.loads(Path(folder, "result.json").read_text())
        returns = np.loadtxt(Path(folder, "episodes.csv"), delimiter=",", skiprows=1)[:, 3]
        args = result["settings"]["env_args"]
        if "task" in args:  # a longer test, outside the timing
            task = TASKS[args["task"]]
            test = lander.test(lander.load(folder), task.make, episodes=task.episodes)
            result |= {"test_mean": test["test_mean"], "score": task.score(test["test_mean"])}
        if "number" in args:
            result["score"], result["q_error"] = judge(lander.load(folder), Generated(**args))
    result["best_average"] = float(max(running_mean(returns)[99:], default=np.nan))
    result["megabytes"] = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return result | {"process_seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime}


JOBS: dict[str, Any] = {job.__name__: job for job in (ours, train_peer, replay_cost, command)}

if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    print(json.dumps(JOBS[job.pop("job")](**job)))
