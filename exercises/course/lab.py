"""Train your agent, test it, and save its learning curve. Give a setting several values, such as
`--seed 0 1 2`, to run each of them. `Settings`, in lander.py and refinements.py, explains them.
"""

import csv
import os
import sys
from dataclasses import asdict
from importlib.util import find_spec
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np

import lander
import nn
import refinements

from .demos import Parser

LANDER, FRESH = "LunarLander-v3", 2**31  # seeds from FRESH on are never trained on
CHOICES = dict(loss=nn.LOSSES, activation=nn.ACTIVATIONS, target_update=("soft", "copy", "none"))
TUNED_ONLY, LEAST = dict(n_step=1, hold=1), dict(seed=0, warmup=10)
Curve = list[tuple[int, float, float]]  # for each episode: the step, its score, its first value


class Gamble(gym.Env[Any, Any]):
    """One choice. Action 0 pays 1. Action 1 pays 30 one time in ten, and otherwise nothing."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return 0, {}

    def step(self, action: Any) -> Any:
        return 0, 30.0 * (self.np_random.random() < 0.1) if action else 1.0, True, False, {}


def train(agent: lander.Agent, env: lander.Env, label: str) -> Curve:
    """Train, then print how the last weights do in fresh episodes, with no exploring."""
    curve, first_state = [], agent.state_of(*env.reset(seed=FRESH))
    for step in lander.train(agent, env):
        if step.episode_over:
            curve.append((agent.steps, step.score, float(agent.values(first_state).max())))
            if sys.stdout.isatty():
                print(f"{label}: {agent.progress:.0%}", end="\r")
    scores, tally, endings = [], lander.Tally(env), []
    for episode in range(100):
        scores.append(lander.play(agent, tally, FRESH + episode))
        endings.append(tally.terminated)
    qs = ", ".join(f"{q:.2f}" for q in agent.values(first_state))
    test = f"test score {np.mean(scores):.1f}, {endings.count(False)} of 100 timed out"
    print(f"{label}: {test}, first Qs [{qs}]", flush=True)
    return curve


def save(curves: dict[tuple[str, int], Curve], out: str, title: str) -> None:
    with open(f"{out}.csv", "w", newline="") as file:
        rows = [(*run, *point) for run, curve in curves.items() for point in curve]
        csv.writer(file).writerows([("variant", "seed", "step", "score", "first_value"), *rows])
    from matplotlib.figure import Figure

    figure, variants = Figure((11, 4), layout="constrained"), [*dict(curves.keys())]
    left, right = figure.subplots(1, 2)
    for (variant, _), curve in curves.items():
        steps, scores, values = np.reshape(curve, (-1, 3)).T
        window, colour = len(curve) // 10 + 1, f"C{variants.index(variant)}"
        means = [scores[end - window : end].mean() for end in range(window, len(curve) + 1)]
        left.plot(steps[window - 1 :], means, colour, linewidth=1)
        right.plot(steps, values, colour, linewidth=1, label=variant)
    left.set(xlabel="step", ylabel="training score, running mean")
    right.set(xlabel="step", ylabel="highest Q in a first state")
    lines = {line.get_label(): line for line in right.lines}
    figure.legend(handles=[*lines.values()], loc="outside lower center", ncols=3)
    figure.suptitle(f"{title}: a line for each seed")
    figure.savefig(f"{out}.png", dpi=150)
    print(f"The learning curves are in {out}.png, and their numbers in {out}.csv.")


def fly(agent: lander.Agent) -> None:
    """In a window; or with no display, as one picture of the whole descent."""
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    display = os.getenv("SDL_VIDEODRIVER") != "dummy"
    with gym.make(LANDER, render_mode="human" if display else "rgb_array_list") as env:
        score = lander.play(agent, env, FRESH)
        if not display:
            from matplotlib.image import imsave

            frames: Any = env.render()
            imsave("landing.png", np.max(frames[::-20], axis=0))  # the sky is black, so all show
    print(f"The flight in {'the window' if display else 'landing.png'} scored {score:.0f}.")


def read_flags() -> tuple[Any, dict[str, list[Any]]]:
    """The flags, and the list of values for each setting that was given."""
    parser, examples = Parser(description=__doc__), asdict(lander.Settings()) | TUNED_ONLY
    parser.add_argument("--env", choices=[LANDER, "CartPole-v1", "Gamble"], default=LANDER)
    presets = "tuned (default): your code beneath refinements.py. plain: your code alone"
    parser.add_argument("--preset", choices=["tuned", "plain"], default="tuned", help=presets)
    parser.add_argument("--out", default="curve", help="write OUT.png and OUT.csv (default: curve)")
    for name, example in examples.items():
        flag, kind = "--" + name.replace("_", "-"), int if name == "hidden" else type(example)
        parser.add_argument(flag, type=kind, choices=CHOICES.get(name), nargs="+")
    args = parser.parse_args()
    given = {name: vars(args)[name] for name in examples if vars(args)[name]}
    for name, value in [(key, each) for key in given for each in given[key]]:
        if isinstance(value, float) and not 0 <= value <= 1:
            parser.error(f"give {name} from 0 to 1")
        if isinstance(value, int) and value < (least := LEAST.get(name, 1)):
            parser.error(f"give {name} of {least} or more")
        if name in TUNED_ONLY and args.preset == "plain":
            parser.error(f"the plain preset has no {name}. Leave out one or the other")
    if not os.access(os.path.dirname(args.out) or ".", os.W_OK):
        parser.error(f"{args.out} cannot be written. Give --out a name in a folder that exists")
    return args, given | ({"hidden": [tuple(args.hidden)]} if args.hidden else {})


def main() -> None:
    args, given = read_flags()
    if not all(map(find_spec, ["matplotlib", "Box2D", "pygame"])):
        sys.exit("error: a package is missing. Run: pip install -r requirements.txt")
    env, curves = Gamble() if args.env == "Gamble" else gym.make(args.env), {}
    base = refinements.LANDER if args.env == LANDER else {}
    base = asdict(refinements.PLAIN) if args.preset == "plain" else base
    print(f"Training on {args.env}. Each run then plays 100 fresh episodes.")
    seeds = given.pop("seed", [0])
    for *values, seed in product(*given.values(), seeds):
        chosen = dict(zip(given, values, strict=True))
        variant = " ".join(f"{k}={v}" for k, v in chosen.items() if given[k][1:]) or args.preset
        settings = refinements.Settings(**base | chosen | {"seed": seed})
        kind = lander.Agent if args.preset == "plain" else refinements.Tuned
        agent = kind(settings, env.observation_space, env.action_space)
        curves[variant, seed] = train(agent, env, f"{variant}, seed {seed}")
    save(curves, args.out, f"{args.env}, {args.preset}")
    if args.env == LANDER and len(curves) == 1:
        fly(agent)
