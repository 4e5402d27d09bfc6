"""Train the agents of Stable-Baselines3 and SBX: under the referee, or on a task of the suite."""

import time
from importlib import import_module
from typing import Any

import gymnasium as gym
from gymnasium import wrappers

import refinements
from benchmarks import tasks
from benchmarks.protocol import Referee, mean_score
from lander import Policy, Tally
from plumbing.dqn.plans import LANDER
from plumbing.dqn.scoring import episode_seeds

ZOO = {  # RL Zoo's tuned settings for LunarLander
    "policy_kwargs": {"net_arch": [256, 256]},
    "learning_rate": 6.3e-4,
    "batch_size": 128,
    "buffer_size": 50_000,
    "learning_starts": 0,
    "gamma": 0.99,
    "target_update_interval": 250,
    "train_freq": 4,
    "gradient_steps": 4,
    "exploration_fraction": 0.12,
    "exploration_final_eps": 0.1,
}


def greedy(model: Any) -> Policy:
    return lambda observation: int(model.predict(observation, deterministic=True)[0])


def peer_on_task(library: str, algorithm: str, task: str, seed: int, steps: int) -> dict[str, Any]:
    """With the library's defaults. The time is that of training alone."""
    import_module("torch").set_num_threads(1)
    env = wrappers.FlattenObservation(tasks.TASKS[task].make())
    model = getattr(import_module(library), algorithm)("MlpPolicy", env, seed=seed, device="cpu")
    began = time.process_time()
    model.learn(steps)
    seconds = time.process_time() - began
    mean = mean_score(env, lambda: greedy(model), episode_seeds(seed)[1])
    return {"test_mean": mean, "cpu_seconds": seconds}
