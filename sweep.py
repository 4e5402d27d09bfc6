"""Run a grid of settings over several seeds, and say how much each setting matters.

    python sweep.py --vary lr=0.0003,0.001,0.003 --seeds 5 --out runs/lr

One seed proves little: two runs with the same settings can differ more than two settings do.
"""

import json
import math
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import nullcontext
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

from plumbing.averages import rounded
from plumbing.dqn import api, flags, limits, plans, storage, summaries, workers
from plumbing.dqn.storage import Result
from plumbing.dqn.workers import Job
from plumbing.errors import InputError, Parser, check_range, installed, one_line_errors
from plumbing.progress import Progress

MAX_RUNS = 10_000
Changes = Mapping[str, Any]


def sweep(
    vary: Mapping[str, Sequence[Any]] | Sequence[Changes],
    seeds: int,
    out: str | Path,
    executor: Executor | None = None,
    until_solved: bool = False,
    **fixed: Any,
) -> list[Result]:
    """Train each variant on `seeds` seeds, counting up from `seed`. Returns summary.csv's rows.

    `vary` is a grid, such as {"lr": [0.001, 0.01], "agent": [Tuned, Mine]}, or a list of variants,
    such as [{"lr": 0.001, "tau": 0.1}, {"double": True}]. `fixed` settings apply to all.
    """
    variants = variants_of(vary, seeds)
    requests = requests_for(variants, fixed | {"until_solved": until_solved})
    jobs: dict[Path, Job] = {}
    groups, idle = [], []
    for changes, request in zip(variants, requests, strict=True):
        plan, agent, env = plans.prepare(**workers.fresh(request))  # refuse before anything trains
        env.close()
        idle.append(limits.idle_settings(agent))
        plans.warn_of_waste(agent, {})
        first = agent.settings.seed
        group = {
            folder_for(out, changes, seed): Job(request, seed=seed, code=plan.code)
            for seed in range(first, first + seeds)
        }
        if group.keys() & jobs.keys():
            name = summaries.label(changes)
            raise InputError(f"two variants are both called {name}. Rename one, or leave it out.")
        for path in folder_for(out, changes, first).parent.glob("seed-*/checkpoint.npz"):
            check_reusable(path.parent, plan, asdict(agent.settings))
        jobs |= group
        groups.append(list(group))
    for name in {name for changes in variants for name in changes}:
        if all(name in unused for unused in idle):
            raise InputError(f"varying {name} would change nothing. Add {idle[0][name]}.")

    results = run_all(jobs, out, executor)
    outcomes = [[results[folder] for folder in group] for group in groups]
    rows = [summaries.row(v, o, outcomes[0]) for v, o in zip(variants, outcomes, strict=True)]
    print(summaries.table(rows))
    summaries.write(Path(out, "summary.csv"), rows)
    if installed("matplotlib"):
        named = {row["setting"]: group for row, group in zip(rows, groups, strict=True)}
        api.figures(named)["curves"].savefig(Path(out, "curves.png"))
    return rows


def variants_of(vary: Mapping[str, Sequence[Any]] | Sequence[Changes], seeds: int) -> list[Changes]:
    check_range("seeds", seeds, 1, MAX_RUNS)
    size = math.prod(map(len, vary.values())) if isinstance(vary, Mapping) else len(vary)
    check_range("the number of runs", size * seeds, 1, MAX_RUNS)
    if isinstance(vary, Mapping):
        vary = [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]
    if any("seed" in changes for changes in vary):
        raise InputError(
            "the seed is not a setting to vary. Use --seeds, and --seed for the first."
        )
    return [changes for i, changes in enumerate(vary) if changes not in vary[:i]]


def requests_for(variants: Sequence[Changes], fixed: Changes) -> list[dict[str, Any]]:
    """The arguments of `lander.run`. A setting that only some agents have goes to those alone."""
    requests = [{**fixed, **changes} for changes in variants]
    owned = [limits.kinds(plans.class_for(r.get("agent"), "tuned", r)).keys() for r in requests]
    for request, own in zip(requests, owned, strict=True):
        for name in list(request):
            if name.startswith("env_arg."):
                request["env_args"] = {**request.get("env_args", {}), name[8:]: request.pop(name)}
            elif name in fixed and name not in own and any(name in theirs for theirs in owned):
                del request[name]
    return requests


def folder_for(out: str | Path, changes: Changes, seed: int) -> Path:
    name = re.sub(r"[^\w=.+-]+", "_", summaries.label(changes))
    return Path(out, name, f"seed-{seed}").absolute()


def check_reusable(folder: Path, plan: plans.Plan, settings: Changes) -> None:
    """A run with other settings or other code is never reused, replaced or averaged in."""
    with storage.opened(folder, "checkpoint.npz") as (meta, _):
        theirs = asdict(meta["plan"]) | meta["settings"]
    if theirs["code"] != plan.code:
        raise InputError(f"{folder} was run with other code. Choose another --out, or delete it.")
    for name, value in json.loads(json.dumps(asdict(plan) | dict(settings))).items():
        if name not in ("seed", "signature", "agent") and theirs.get(name) != value:
            raise InputError(
                f"{folder} was run with {name} {theirs.get(name)}, not {value}. "
                "Choose another --out."
            )


def run_all(
    jobs: Mapping[Path, Job], out: str | Path, executor: Executor | None
) -> dict[Path, Result]:
    results = {folder: result for folder in jobs if (result := storage.load_result(folder))}
    progress = Progress(len(jobs), len(results))
    progress.say(f"{len(jobs)} runs in {out}, of which {len(results)} are already finished.")
    with nullcontext(executor) if executor else workers.all_cores() as pool:
        futures = {pool.submit(work, f, job): f for f, job in jobs.items() if f not in results}
        for future in as_completed(futures):
            folder = futures[future]
            result = results[folder] = future.result()
            outcome = "diverged" if result["diverged"] else rounded(result["test_mean"])
            name = f"{folder.parent.name} {folder.name}"
            progress.show(len(results), f"{len(results)}/{len(jobs)}  {name}: {outcome}")
    progress.say("")
    return results


def work(folder: Path, job: Changes) -> Result:
    request = workers.fresh(job)
    code = request.pop("code")
    if (folder / "checkpoint.npz").exists():
        return api.resume(folder, request.get("agent"), request.get("env"), quiet=True, code=code)
    plan, agent, env = plans.prepare(**request)
    return api.start(replace(plan, code=code), agent, env, folder, quiet=True)


@one_line_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description="Run a grid of settings over several seeds, on all cores.")
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="NAME=V1,V2,...",
        help="such as lr=0.001,0.01 or hidden=32x32,64 or env-arg.gravity=-5,-9 or agent=m:A,m:B",
    )
    parser.add_argument("--seeds", type=int, default=5, metavar="N", help="runs of each (5)")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for all the runs")
    types = flags.add_settings(parser, argv)
    args = parser.parse_args(argv)
    grid: dict[str, list[Any]] = {}
    for name, values in (flags.variation(text, types) for text in args.vary):
        grid.setdefault(name, []).extend(values)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # and so wait for the workers to save
    try:
        sweep(grid, args.seeds, args.out, **flags.given(args, types))
    except KeyboardInterrupt:
        print("\nStopped. Give the same command again to go on.")
        raise
    print(f"\nSaved in {Path(args.out, 'summary.csv')}")


if __name__ == "__main__":
    main()
