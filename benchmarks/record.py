"""Run jobs, one per core, and keep their results until the code under test changes."""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from plumbing.errors import InputError, require

Job = dict[str, Any]
RECORD = Path("runs/benchmarks.jsonl")
ROOT = Path(__file__).parent.parent
PEERS = {"stable_baselines3": "stable-baselines3", "sbx": "sbx-rl"}  # module: distribution
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def code_version(job: Job) -> str:
    if "library" in job:
        require(job["library"], "bench")
        return version(PEERS[job["library"]])
    patterns = "*.py", "plumbing/**/*.py", "benchmarks/tasks.py", "benchmarks/generated.py"
    sources = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]


def measure(jobs: Sequence[Job]) -> list[Job]:
    """Run each job in its own process, pinned to one core where the system has `taskset`."""
    RECORD.parent.mkdir(exist_ok=True)
    RECORD.touch()
    known = dict(map(json.loads, RECORD.read_text().splitlines()))
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else {0}
    free: SimpleQueue[int] = SimpleQueue()
    for core in cores:
        free.put(core)

    def run(job: Job) -> Any:
        text = json.dumps(job, sort_keys=True)
        key = f"{code_version(job)} {text}"
        if key not in known:
            core = free.get()
            pin = ["taskset", "-c", str(core)] if sys.platform == "linux" else []
            line = [*pin, sys.executable, "-m", "benchmarks.jobs", text]
            done = subprocess.run(line, env=os.environ | ONE_THREAD, capture_output=True, text=True)
            free.put(core)
            if done.returncode:
                raise InputError(f"the job {text} failed: {done.stderr[-300:]}")
            known[key] = json.loads(done.stdout.splitlines()[-1])
            with RECORD.open("a") as file:
                file.write(json.dumps([key, known[key]]) + "\n")
            print(".", end="", file=sys.stderr, flush=True)
        return known[key]

    with ThreadPoolExecutor(len(cores)) as pool:
        return list(pool.map(run, jobs))
