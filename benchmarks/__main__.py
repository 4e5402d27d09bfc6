"""Measure this project and its peers, one job per core, and print the figures of docs/results.md.

Finished jobs are kept in runs/benchmarks.jsonl, and repeated only if the code under test changes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, median
from typing import Any

from benchmarks import peers
from benchmarks.protocol import WARM
from benchmarks.record import PEERS, Job, measure
from benchmarks.tasks import HELD_OUT, TUNING
from plumbing.averages import aligned
from plumbing.dqn.plans import prepare
from plumbing.errors import Parser, check_names, check_range, one_line_errors
from refinements import Tuned

PEER_STEPS = 100_000
ON_TASKS = ["", "--no-normalize", "--reward-scale 1", "--n-step 1", "--longest-roam 1"]
ON_TASKS += ["--lr-decay 0", "--loss huber"]
ON_LANDER = ["", "--hold 1", "--hold-in-play", "--loss mse", "--n-step 1", "--lr-decay 0"]


def show(name: str, values: Sequence[float], digits: int = 1) -> float:
    """Print the median, then every seed."""
    each = " ".join(f"{value:.{digits}f}" for value in values)
    print(f"  {name:24} median {median(values):8.{digits}f}   {each}", flush=True)
    return median(values)


def peer_job(library: str, seed: int, settings: Job, steps: int, checks: bool) -> Job:
    names = {"job": "train_peer", "library": library, "seed": seed}
    return names | {"settings": settings, "steps": steps, "checks": checks}


def in_their_words(steps: int, **changes: Any) -> Job:
    settings: Any = prepare(agent=Tuned, **changes)[1].settings
    return peers.translated(settings, steps)


def race(name: str, jobs: Sequence[Job]) -> float:
    """An unsolved run counts at the time it gave up: a lower bound on its time to solve."""
    results = measure(jobs)
    unsolved = [job["seed"] for job, r in zip(jobs, results, strict=True) if not r["solved"]]
    print(f"{name}: {len(jobs) - len(unsolved)} of {len(jobs)} solved; unsolved seeds {unsolved}")
    show("thousands of steps", [result["steps"] / 1000 for result in results], 0)
    return show("CPU seconds", [result["cpu_seconds"] for result in results], 2)


def solve(seeds: range, library: str = "", zoo: bool = True) -> None:
    ours = race("ours", [{"job": "ours", "seed": seed} for seed in seeds])
    if library:
        theirs = peers.ZOO if zoo else in_their_words(PEER_STEPS)
        jobs = [peer_job(library, seed, theirs, PEER_STEPS, True) for seed in seeds[:6]]
        print(f"  {race(library, jobs) / ours:.1f} times ours")


def speed(seeds: range) -> None:
    shared: Job = {"preset": "plain", "loss": "huber", "target_update": "copy", "warmup": 128}
    shared |= {"epsilon_decay": 0, "epsilon_min": 0.1}
    zoo = {"hidden": (256, 256), "batch_size": 128, "lr": 6.3e-4, "buffer_size": 50_000}
    cases: list[tuple[str, Job, Job, int]] = [
        ("64-64, batch 64, an update per 4 steps", shared | {"copy_every": 62}, {}, 22_000),
        (
            "RL Zoo's settings",
            shared | zoo | {"update_every": 1},
            {"train_freq": 4, "gradient_steps": 4},  # as many updates as ours, grouped as in Zoo
            7_000,
        ),
    ]
    for name, mine, grouping, steps in cases:
        print(f"steps per second, {name}")
        jobs, theirs = [], in_their_words(steps, **mine) | grouping
        for seed in seeds[:3]:  # the sides take turns, so a noisy minute hits them all
            jobs.append({"job": "ours", "seed": seed, "checks": False, "steps": steps} | mine)
            jobs += [peer_job(library, seed, theirs, steps, False) for library in PEERS]
        rates = [(result["steps"] - WARM) / result["cpu_seconds"] for result in measure(jobs)]
        medians = [show(side, rates[i::3], 0) for i, side in enumerate(("ours", *PEERS))]
        print(f"  ours is {medians[0] / max(medians[1:]):.2f} times the faster peer")


def priority(seeds: range) -> None:
    print("cost of a training step, prioritized over uniform")
    for preset in ("plain", "tuned"):
        for slots in (10_000, 1_000_000):
            job = {"job": "replay_cost", "slots": slots, "preset": preset}
            costs = measure([job | {"seed": seed} for seed in seeds[:2]])
            show(f"{preset}, {slots:,} slots", [c["prioritized"] / c["uniform"] for c in costs], 2)


def commands(seeds: range, flags: str) -> None:
    results = measure([{"job": "command", "seed": s, "flags": flags.split()} for s in seeds])
    solved = [result for result in results if result["solved_steps"]]
    print(f"python lander.py {flags}: {len(solved)} of {len(results)} solved")
    for key in (
        "test_mean",
        "last_mean",
        "best_average",
        "process_seconds",
        "cpu_seconds",
        "megabytes",
    ):
        show(key, [result[key] for result in results])
    if episodes := [result["solved_episode"] for result in results if result["solved_episode"]]:
        show("solved_episode", episodes, 0)
    if solved:
        show("solved_steps", [result["solved_steps"] for result in solved], 0)
        show("solved_seconds", [result["solved_seconds"] for result in solved], 2)
    if "LunarLander" in results[0]["env"]:
        show("landings", [result["test_endings"].get("landing", 0) for result in results], 0)


def on_task(task: str, seeds: range, flags: str = "") -> list[Job]:
    """A task of the suite by its name, or a generated one by its number."""
    env = "generated:Generated --env-arg number" if task.isdigit() else "tasks:make --env-arg task"
    line = f"--env benchmarks.{env}={task} {flags}".split()
    return [{"job": "command", "seed": seed, "flags": line} for seed in seeds]


def scored(names: Sequence[str], jobs: Callable[[str], list[Job]]) -> None:
    measure([job for name in names for job in jobs(name)])  # all at once, to keep every core busy
    rows, scores, times = [["task", "score", "CPU seconds", "each seed"]], [], []
    for name in names:
        results = measure(jobs(name))
        scores.append(fmean(result["score"] for result in results))
        times.append(median(result["cpu_seconds"] for result in results))
        each = " ".join(f"{result['test_mean']:.5g}" for result in results)
        rows.append([name, f"{scores[-1]:.2f}", f"{times[-1]:.1f}", each])
    print(aligned(rows))
    print(f"mean {fmean(scores):.3f}, worst {min(scores):.2f}, median {median(times):.1f} s\n")


def tasks(seeds: range) -> None:
    for names in (TUNING, HELD_OUT):
        scored(list(names), lambda task: on_task(task, seeds[:2]))


def generated(seeds: range) -> None:
    """Tasks 0 to 29. Those from 100 up helped to choose the settings."""
    results = measure([job for n in range(30) for job in on_task(str(n), seeds[:1])])
    for key in ("score", "q_error"):
        show(key, values := [result[key] for result in results], 3)
        print(f"  mean {fmean(values):.3f}, from {min(values):.3f} to {max(values):.3f}")


def ablation(seeds: range) -> None:
    names = ["cartpole-units", "mountaincar", "frozenlake", "machine", "1"]
    for flags in ON_TASKS:
        print(flags or "the default")
        scored(names, partial(on_task, seeds=seeds[:2], flags=f"--steps 50k {flags}"))


def lander_ablation(seeds: range) -> None:
    """In whole runs: the suite's scores are too coarse to tell a good landing from a better one."""
    for flags in ON_LANDER:
        commands(seeds[:4], flags)


SUITES: dict[str, Callable[[range], None]] = {
    "solve": solve,
    "sbx": lambda seeds: solve(seeds, "sbx"),
    "sbx-as-ours": lambda seeds: solve(seeds, "sbx", zoo=False),
    "sb3": lambda seeds: solve(seeds, "stable_baselines3"),
    "tasks": tasks,
    "generated": generated,
    "ablation": ablation,
    "lander-ablation": lander_ablation,
    "speed": speed,
    "priority": priority,
    "default": lambda seeds: commands(seeds, ""),
    "until-solved": lambda seeds: commands(seeds, "--until-solved"),
    "plain": lambda seeds: commands(seeds[:5], "--preset plain --until-solved"),
    "wind": lambda seeds: commands(seeds[:5], "--env-arg enable_wind=True"),
    "cartpole": lambda seeds: commands(seeds[:5], "--env CartPole-v1"),
    "mountaincar": lambda seeds: commands(seeds[:5], "--env MountainCar-v0"),
    "acrobot": lambda seeds: commands(seeds[:5], "--env Acrobot-v1"),
}


@one_line_errors()
def main() -> None:
    parser = Parser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: solve)")
    parser.add_argument("--seed", type=int, default=8000, help="our first seed")
    parser.add_argument("--seeds", type=int, default=20, help="how many, at most")
    args = parser.parse_args()
    check_names("suite", args.suites, SUITES)
    check_range("seeds", args.seeds, 1, 1000)
    for name in args.suites or ["solve"]:
        SUITES[name](range(args.seed, args.seed + args.seeds))


if __name__ == "__main__":
    main()
