import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads only slow down matrices this small

import awkward  # noqa: F401  (it registers Corridor-v0 and Shaped-v0)
import pytest

import lander

collect_ignore = ["awkward.py"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


@pytest.fixture
def command(capsys, monkeypatch):
    """Run lander.py's command line, and return what it printed. Figures are tested elsewhere."""
    monkeypatch.setattr("plumbing.dqn.command.installed", lambda _: False)

    def run(line):
        lander.main(line.split())
        return capsys.readouterr().out

    return run
