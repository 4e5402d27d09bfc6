"""Train the DQN of Stable-Baselines3 or of SBX under the referee."""

import importlib
from typing import Any

from lander_settings import Settings

from benchmarks.protocol import Referee
from plumbing.environments import for_agent, make_stock

ENV = "LunarLander-v3"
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


def train_peer(
    library: str, settings: dict[str, Any], seed: int, steps: int, hold: int, checks: bool
) -> dict[str, Any]:
    importlib.import_module("torch").set_num_threads(1)
    env = for_agent(make_stock(ENV, {}), hold)
    dqn = importlib.import_module(library).DQN
    network = dict(settings["policy_kwargs"])
    if network.pop("tanh", False):  # only SBX is given our activation
        network["activation_fn"] = importlib.import_module("flax.linen").tanh
    settings = settings | {"policy_kwargs": network}
    model = dqn("MlpPolicy", env, seed=seed, device="cpu", **settings)
    referee = Referee(ENV, {}, hold, checks)

    def choose(states: Any) -> Any:
        return model.predict(states, deterministic=True)[0]

    def keep_going(variables: dict[str, Any], _: object) -> bool:
        return not referee.is_solved(variables["infos"][0]["steps"], choose)

    referee.start()
    model.learn(steps // hold, callback=keep_going)
    referee.stop()
    return referee.result()


def translated(ours: Settings) -> dict[str, Any]:
    """Our settings in the peers' words. They have no per-episode epsilon."""
    soft = ours.target_update == "soft"
    return {
        "policy_kwargs": {"net_arch": list(ours.hidden)}
        | ({"tanh": True} if ours.activation == "tanh" else {}),
        "learning_rate": ours.lr,
        "batch_size": ours.batch_size,
        "buffer_size": ours.buffer_size,
        "learning_starts": ours.warmup,
        "gamma": ours.gamma,
        "n_steps": ours.n_step,
        "tau": ours.tau if soft else 1.0,
        "target_update_interval": ours.update_every * (1 if soft else ours.copy_every),
        "train_freq": ours.update_every,
        "exploration_initial_eps": 1.0 if ours.epsilon_decay else ours.epsilon_min,
        "exploration_final_eps": ours.epsilon_min,
        "exploration_fraction": 0.1,
    }
