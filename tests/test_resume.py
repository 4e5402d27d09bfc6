import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import lander
import nn
from plumbing import folders, runs, storage
from plumbing.errors import InputError

SMALL = {"env": "CartPole-v1", "steps": 400, "warmup": 50, "hidden": (8,), "prioritized": True}
SAVED = Path(__file__).parent / "saved_runs"
FOLDED = {"online", "target", "best_online", "best_target", "adam_mean", "adam_square"}


def contents(path):
    with np.load(path) as arrays:
        return {name: arrays[name].tobytes() for name in arrays}


def resume(steps=None, train=lander.train):
    return runs.resume(lander.Agent, train, "run", steps, None, quiet=True)


@pytest.mark.parametrize("buffer_size", [100, 5000])
def test_a_loaded_agent_goes_on_exactly_as_the_one_in_memory_would(buffer_size):
    agents = []

    def spying(agent, env):
        agents.append(agent)
        return lander.train(agent, env)

    settings = lander.choose(**SMALL, buffer_size=buffer_size)
    runs.start(lander.Agent, spying, settings, "run", False, True)
    agents.append(storage.load_checkpoint(lander.Agent, "run")[0])
    for agent in agents:
        agent.n_step.waiting.clear()  # the unfinished episode is dropped
        env = runs.for_agent(runs.make_stock("CartPole-v1", {}), settings.hold, agent.steps)
        list(zip(range(200), lander.train(agent, env), strict=False))
    assert agents[0].epsilon == agents[1].epsilon < 1
    assert (agents[0].network.params == agents[1].network.params).all()
    assert (agents[0].target_network.params == agents[1].target_network.params).all()


def test_extending_a_run_keeps_its_history_and_its_horizon():
    first = lander.run("run", quiet=True, **SMALL)
    before = Path("run/episodes.csv").read_text()
    second = resume(800)
    assert Path("run/episodes.csv").read_text().startswith(before)
    history = storage.load_history("run")
    assert (np.diff(history["episode"]) == 1).all()
    assert (np.diff(history["epsilon"]) <= 0).all()
    assert second["steps"] >= 800 > second["settings"]["steps"] == 400
    assert second["seconds"] > first["seconds"]
    with pytest.raises(InputError, match="new total"):
        resume(500)


def test_ctrl_c_saves_and_says_how_to_go_on(capsys):
    def interrupted(agent, env):
        for info in lander.train(agent, env):
            if agent.decisions == 77:
                signal.raise_signal(signal.SIGINT)
            yield info

    with pytest.raises(KeyboardInterrupt):
        runs.start(lander.Agent, interrupted, lander.choose(**SMALL), "run", False, False)
    assert "lander.py --resume run" in capsys.readouterr().out
    assert storage.load_checkpoint(lander.Agent, "run")[0].decisions == 77
    assert resume()["steps"] >= 400


def test_a_run_killed_while_it_saves_without_pause_still_resumes():
    program = (
        f"import sys; sys.path.append({str(Path(lander.__file__).parent)!r}); import lander\n"
        f"lander.runs.SAVE_EVERY = 0; lander.run('run', quiet=True, **{SMALL | {'steps': 10**6}})"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            while not Path("run").exists() or len(storage.load_history("run")["steps"]) < 3:
                assert process.poll() is None
                time.sleep(0.05)
            with pytest.raises(InputError, match="in use by another run"):
                resume()
        finally:
            process.kill()
    steps = storage.load_checkpoint(lander.Agent, "run")[0].steps
    assert resume(steps + 100)["steps"] >= steps + 100 > 100


def test_a_full_disk_leaves_the_last_save_whole(monkeypatch):
    lander.run("run", quiet=True, **SMALL)
    before = contents("run/checkpoint.npz")

    def full(file, **_):
        file.write(b"half an archive")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    with pytest.raises(InputError, match=r"No space left.*--resume run"):
        resume(600)
    assert contents("run/checkpoint.npz") == before
    assert not list(Path("run").glob("*.part"))


def test_runs_started_at_once_get_different_folders():
    with ThreadPoolExecutor(8) as pool:
        made = pool.map(
            lambda n: folders.create(None, "x", lambda f: (f / str(n)).touch()), range(32)
        )
        assert [[file.name for file in folder.iterdir()] for folder in made] == [
            [str(n)] for n in range(32)
        ]


@pytest.mark.parametrize("flaw", ["empty", "cut", "flipped", "foreign", "pickle", "shape", "newer"])
def test_a_flawed_file_is_refused(flaw):
    shutil.copytree(SAVED / "format-1", "run")
    path = Path("run/agent.npz")
    data, arrays = path.read_bytes(), dict(np.load(SAVED / "format-1/agent.npz"))
    newer = json.dumps(json.loads(str(arrays["meta"])) | {"format": 99})
    match flaw:
        case "empty" | "cut":
            path.write_bytes(data[: len(data) // 2 * (flaw == "cut")])
        case "flipped":
            path.write_bytes(data.replace(arrays["online"].tobytes()[:8], bytes(8)))
        case "foreign":
            np.savez(path, x=np.zeros(3))
        case "pickle":
            np.savez(path, **arrays | {"online": arrays["online"].astype(object)})
        case "shape":
            np.savez(path, **arrays | {"online": np.zeros(1)})
        case "newer":
            np.savez(path, **arrays | {"meta": newer})
    with pytest.raises(InputError, match="Update the project" if flaw == "newer" else "damaged"):
        lander.load("run")


@pytest.mark.parametrize("folder", sorted(SAVED.iterdir()), ids=lambda folder: folder.name)
def test_a_run_saved_by_an_earlier_release_opens_whole(folder):
    shutil.copytree(folder, "run")
    saved = storage.load_result("run")
    Path("copy").mkdir()
    storage.save(Path("copy"), *storage.load_checkpoint(lander.Agent, "run"))
    new, old = contents("copy/checkpoint.npz"), contents("run/checkpoint.npz")
    changed = {name for name in new | old if new[name] != old[name]} - {"meta"}
    assert changed == (FOLDED if folder.name == "format-1" else set())
    assert resume()["test_mean"] == pytest.approx(saved["test_mean"], rel=0.05)
    assert resume(saved["steps"] + 100)["steps"] > saved["steps"]


@pytest.mark.parametrize("name", ["online", "target", "best_online", "best_target"])
def test_a_dueling_network_of_format_1_keeps_its_q_values(name):
    rng = np.random.default_rng(0)
    old, new, states = nn.MLP([4, 8, 3], rng), nn.MLP([4, 8, 2], rng), rng.normal(size=(20, 4))
    with np.load(SAVED / "format-1/checkpoint.npz") as arrays:
        old.params[:] = arrays[name]
    with storage.opened(SAVED / "format-1", "checkpoint.npz") as (_, arrays):
        new.params[:] = arrays[name]
    advantages, value = np.hsplit(old.forward(states), [2])
    q = value + advantages - advantages.mean(axis=1, keepdims=True)
    assert new.forward(states) == pytest.approx(q, abs=1e-6)


def test_adams_mean_gradient_of_format_1_is_folded_exactly():
    with np.load(SAVED / "format-1/checkpoint.npz") as arrays:
        old = nn.cut(arrays["adam_mean"], [4, 8, 3])
    with storage.opened(SAVED / "format-1", "checkpoint.npz") as (_, arrays):
        first, d_q = nn.cut(arrays["adam_mean"], [4, 8, 2])
    d_advantages, d_value = d_q - d_q.mean(axis=1, keepdims=True), d_q.sum(axis=1, keepdims=True)
    assert (first == old[0]).all()
    assert np.hstack([d_advantages, d_value]) == pytest.approx(old[1], abs=1e-6)
