import csv
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, stdev

import pytest

import sweep
from plumbing import storage
from plumbing.errors import InputError

SMALL = {"env": "CartPole-v1", "steps": 200, "warmup": 50}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(sweep, "installed", lambda _: False)


def test_the_command_runs_a_grid_and_records_divergence(monkeypatch):
    line = "--vary lr=0.001,1000 --vary hidden=8x8,16 --seeds 2 --out out --env CartPole-v1"
    monkeypatch.setattr(sys, "argv", f"sweep.py {line} --steps 200 --warmup 50".split())
    sweep.main()
    rows = list(csv.DictReader(Path("out/summary.csv").read_text().splitlines()))
    assert [(row["lr"], row["hidden"], row["diverged"]) for row in rows] == [
        ("0.001", "8x8", "0"),
        ("0.001", "16", "0"),
        ("1000", "8x8", "2"),
        ("1000", "16", "2"),
    ]


def test_a_sweep_reuses_finished_runs_and_only_those():
    with ThreadPoolExecutor(1) as pool:
        sweep.sweep({"gamma": [0.9]}, 2, "out", pool, **SMALL)
        stamp = Path("out/gamma=0.9/seed-0/result.json").stat().st_mtime_ns
        Path("out/gamma=0.9/seed-1/result.json").unlink()
        (row,) = sweep.sweep({"gamma": [0.9]}, 3, "out", pool, **SMALL)
        with pytest.raises(InputError, match=r"was run with tau .* another --out"):
            sweep.sweep({"gamma": [0.9]}, 3, "out", pool, tau=0.5, **SMALL)
    assert Path("out/gamma=0.9/seed-0/result.json").stat().st_mtime_ns == stamp
    means = [storage.load_result(f"out/gamma=0.9/seed-{seed}")["test_mean"] for seed in range(3)]
    assert row["test_mean"] == pytest.approx(fmean(means), abs=1e-3)
    assert row["test_ci95"] == pytest.approx(4.3027 * stdev(means) / 3**0.5, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"gamma": [0.9, 7]}, "gamma is 7"),
        ({"gama": [0.9]}, "Try gamma"),
        ({"seed": [1]}, "--seeds"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_trains(vary, message):
    with pytest.raises(InputError, match=message):
        sweep.sweep(vary, 2, "out", **SMALL)
    assert not Path("out").exists()


def test_a_run_with_a_retired_setting_is_not_mixed_with_new_ones():
    shutil.copytree(Path(__file__).parent / "saved_runs/format-1", sweep.folder_for("out", {}, 0))
    with pytest.raises(InputError, match="dueling"):
        sweep.sweep([{}], 1, "out", **SMALL)
