"""Run a grid of settings over several seeds, and say how much each setting matters.

    python sweep.py --vary lr=0.0003,0.001,0.003 --seeds 5 --out runs/lr

One seed proves little: two runs with the same settings can differ more than two settings do.
"""

import math
import multiprocessing
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import lander
from lander_settings import Settings, choose
from plumbing import flags, runs, storage, summaries
from plumbing.averages import rounded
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
) -> list[dict[str, Any]]:
    """Train each variant on `seeds` seeds, counting up from `seed`. Returns summary.csv's rows.

    `vary` is a grid, such as {"lr": [0.001, 0.01], "tau": [0.01, 0.1]}, or a list of variants,
    such as [{"lr": 0.001, "tau": 0.1}, {"double": True}]. `fixed` settings apply to all.
    """
    variants = {summaries.label(changes): changes for changes in variants_of(vary, seeds)}
    jobs: dict[Path, Settings] = {}
    groups: dict[str, list[Path]] = {}
    for label, changes in variants.items():
        settings = settings_for(fixed, changes)
        runs.prepare(settings, until_solved).close()  # refuse bad input before anything trains
        for seed in range(settings.seed, settings.seed + seeds):
            folder = folder_for(out, changes, seed)
            if folder in jobs:
                raise InputError(f"two variants would share {folder.parent}. Sweep them apart.")
            jobs[folder] = replace(settings, seed=seed)
            groups.setdefault(label, []).append(folder)

    results = {f: done for f in jobs if (done := finished(f, jobs[f], until_solved))}
    progress = Progress(len(jobs), len(results))
    progress.say(f"{len(jobs)} runs in {out}, of which {len(results)} are already finished.")
    with nullcontext(executor) if executor else all_cores() as pool:
        futures = {
            pool.submit(work, folder, settings, until_solved): folder
            for folder, settings in jobs.items()
            if folder not in results
        }
        for future in as_completed(futures):
            folder = futures[future]
            result = results[folder] = future.result()
            outcome = "diverged" if result["diverged"] else rounded(result["test_mean"])
            name = f"{folder.parent.name} {folder.name}"
            progress.show(len(results), f"{len(results)}/{len(jobs)}  {name}: {outcome}")

    rows = [
        summaries.row(label, variants[label], [results[folder] for folder in folders])
        for label, folders in groups.items()
    ]
    summaries.write(Path(out, "summary.csv"), rows)
    progress.say("")
    print(summaries.table(rows))
    if installed("matplotlib"):
        from plumbing.plots import sweep_figure

        histories = {label: list(map(storage.load_history, f)) for label, f in groups.items()}
        envs = ", ".join(sorted({settings.env for settings in jobs.values()}))
        sweep_figure(histories, envs).savefig(Path(out, "curves.png"))
    return rows


def folder_for(out: str | Path, changes: Changes, seed: int) -> Path:
    name = re.sub(r"[^\w=.+-]+", "_", summaries.label(changes))
    return Path(out, name, f"seed-{seed}").absolute()


def variants_of(vary: Mapping[str, Sequence[Any]] | Sequence[Changes], seeds: int) -> list[Changes]:
    check_range("seeds", seeds, 1, MAX_RUNS)
    size = math.prod(map(len, vary.values())) if isinstance(vary, Mapping) else len(vary)
    check_range("the number of runs", size * seeds, 1, MAX_RUNS)
    if isinstance(vary, Mapping):
        return [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]
    return list(vary)


def settings_for(fixed: Changes, changes: Changes) -> Settings:
    """A name such as `env_arg.gravity` changes one of the environment's own arguments."""
    if "seed" in changes:
        raise InputError(
            "the seed is not a setting to vary. Use --seeds, and --seed for the first."
        )
    given = {**fixed, **changes}
    args = {n.partition(".")[2]: given.pop(n) for n in changes if n.startswith("env_arg.")}
    return choose(**given | {"env_args": given.get("env_args", {}) | args})


def finished(folder: Path, settings: Settings, until_solved: bool) -> runs.Result | None:
    """The result, if `folder` has one. A run with other settings is never reused or replaced."""
    if not folder.exists():
        return None
    with storage.opened(folder, "checkpoint.npz") as (meta, _):
        if "retired" in meta:
            raise InputError(f"{folder} was run with {meta['retired']}. Choose another --out.")
        log = meta["log"]
        theirs = asdict(Settings(**meta["settings"]))
        theirs |= {"steps": log["budget"], "until_solved": log["until_solved"]}
    for name, value in (asdict(settings) | {"until_solved": until_solved}).items():
        if theirs[name] != value:
            raise InputError(
                f"{folder} was run with {name} {theirs[name]}, not {value}. Choose another --out."
            )
    return storage.load_result(folder)


def work(folder: Path, settings: Settings, until_solved: bool) -> runs.Result:
    if folder.exists():
        return runs.resume(lander.Agent, lander.train, folder, None, settings.env, quiet=True)
    return runs.start(lander.Agent, lander.train, settings, folder, until_solved, quiet=True)


@contextmanager
def all_cores() -> Iterator[Executor]:
    """A process per core, each with one thread for matrix products, so that they do not fight."""
    before = os.environ.copy()
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[name] = "1"  # read when NumPy loads, which a spawned process does anew
    pool = ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))
    try:
        yield pool
    except BaseException:
        for worker in multiprocessing.active_children():
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        os.environ.clear()
        os.environ.update(before)


@one_line_errors()
def main() -> None:
    parser = Parser(description="Run a grid of settings over several seeds, on all cores.")
    parser.add_argument(
        "--vary",
        type=flags.variation,
        action="append",
        default=[],
        metavar="NAME=V1,V2,...",
        help="for example lr=0.001,0.01 or hidden=32x32,64x64 or env-arg.gravity=-5,-10",
    )
    parser.add_argument(
        "--seeds", type=int, default=5, metavar="N", help="runs of each (default 5)"
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for all the runs")
    parser.add_argument("--until-solved", action="store_true", help="stop each run once solved")
    flags.add_settings(parser)
    args = parser.parse_args()
    grid: dict[str, list[Any]] = {}
    for name, values in args.vary:
        grid.setdefault(name, []).extend(values)
    try:
        sweep(grid, args.seeds, args.out, None, args.until_solved, **flags.given_settings(args))
    except KeyboardInterrupt:
        print("\nStopped. Give the same command again to go on.")
        raise
    print(f"\nSaved in {Path(args.out, 'summary.csv')}")


if __name__ == "__main__":
    main()
