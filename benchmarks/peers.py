"""Train the agents of Stable-Baselines3 and SBX under the referee."""

from importlib import import_module
from typing import Any

import gymnasium as gym
from gymnasium import wrappers

import refinements
from benchmarks.protocol import Referee
from lander import Agent, Policy, Settings, Tally, train
from plumbing.dqn.plans import LANDER, prepare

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
    return lambda observation, _=None: int(model.predict(observation, deterministic=True)[0])


def scales_of_ours(seed: int) -> Any:
    """Our agent after 10,000 steps. The peer is given what it has measured, free of charge."""
    _, agent, env = prepare(seed=seed)
    next(step for step in train(agent, env) if agent.steps >= 10_000)
    return agent


def train_peer(
    library: str, settings: dict[str, Any], seed: int, steps: int, checks: bool
) -> dict[str, Any]:
    """The clock includes JAX's compiling, except where there are no checks."""
    import_module("torch").set_num_threads(1)
    env: Any = gym.make(LANDER)
    counter = Agent(Settings(buffer_size=1), env.observation_space, env.action_space)
    env = Tally(env, counter)
    settings, ours = dict(settings), None
    if hold := settings.pop("refinements", 0):  # ours, from the stock wrappers and flags
        ours = scales_of_ours(seed)
        env = wrappers.RepeatAction(env, hold)
        env = wrappers.TransformReward(env, lambda reward: ours.reward_scale * float(reward))
        env = wrappers.TransformObservation(env, ours.rescale.forward, None)
        softsign = import_module("flax.linen").soft_sign
        settings["policy_kwargs"] = settings["policy_kwargs"] | {"activation_fn": softsign}
    model = import_module(library).DQN("MlpPolicy", env, seed=seed, device="cpu", **settings)

    def pilot() -> Policy:
        return lambda seen, _: greedy(model)(ours.rescale.forward(seen) if ours else seen)

    referee = Referee(LANDER, pilot, checks)
    referee.start()
    model.learn(steps // (hold or 1), callback=lambda *_: not referee.is_solved(counter.steps))
    referee.stop()
    return referee.result()


def translated(ours: refinements.Settings, steps: int) -> dict[str, Any]:
    """Our settings in the peers' words, for a run of `steps`."""
    soft, hold, every = ours.target_update == "soft", ours.hold, ours.update_every
    return {
        "policy_kwargs": {"net_arch": list(ours.hidden)},
        "learning_rate": ours.lr,
        "batch_size": ours.batch_size,
        "buffer_size": ours.buffer_size,
        "learning_starts": ours.warmup,
        "gamma": ours.gamma**hold,
        "n_steps": ours.n_step,
        "tau": ours.tau if soft else 1.0,
        "target_update_interval": every * (1 if soft else ours.copy_every),
        "train_freq": every,
        "exploration_initial_eps": 1.0 if ours.epsilon_decay else ours.epsilon_min,
        "exploration_final_eps": ours.epsilon_glide if ours.epsilon_decay else ours.epsilon_min,
        "exploration_fraction": ours.exploration * ours.steps / steps,
    } | ({"refinements": hold} if ours.normalize else {})
