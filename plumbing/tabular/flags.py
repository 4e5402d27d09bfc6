"""The flags of `tabular_q.py`, all checked before any time is spent."""

import os
from argparse import Namespace
from pathlib import Path

from plumbing.errors import InputError, Parser, check_range, key_value, require


def parse() -> Namespace:
    parser = Parser(description="Q-learning with a table. With no source given, on a small maze.")
    source = parser.add_mutually_exclusive_group().add_argument
    source("maze", nargs="?", type=Path, help="text: # wall, . floor, S start, G goal, X pit")
    source("--env", metavar="ID", help="a Gymnasium environment whose states are whole numbers")
    source("--table", metavar="FILE", help="a CSV file with state,action,reward,next_state")
    flag = parser.add_argument
    flag("--env-arg", type=key_value, nargs="+", action="extend", metavar="KEY=VALUE")
    flag("--marks", nargs="+", action="extend", help="a maze's own, such as wall=%% start=P goal=.")
    flag("--encoding", help="of the maze or the table, such as cp1252 (default UTF-8)")
    flag("--slip", type=float, help="the chance that a move in a maze goes sideways (default 0)")
    flag("--alpha", "--lr", type=float, help="the learning rate (default: fading; 1 in a dry maze)")
    flag("--gamma", type=float, help="the discount (default 0.99; 1 in a maze)")
    flag("--epsilon", type=float, help="the chance of a random action (default: fading from 0.5)")
    flag("--episodes", type=int, help="how long to train (default: sized to the problem)")
    flag("--seed", type=int, default=0)
    flag("--out", type=Path, metavar="POLICY_CSV", help="write the policy: state,action,value")
    flag("--plot", type=Path, metavar="PNG", help="draw the learning curve and a maze's values")
    args = parser.parse_args()

    needs = dict.fromkeys(["alpha", "epsilon", "episodes", "plot"], not args.table)
    needs |= {"slip": not (args.env or args.table), "env-arg": args.env, "marks": args.maze}
    for name, applies in (needs | {"encoding": args.maze or args.table}).items():
        if getattr(args, name.replace("-", "_")) is not None and not applies:
            kind = "a table" if args.table else "an environment" if args.env else "this maze"
            raise InputError(f"--{name} does not apply to {kind}. Leave it out.")
    check_range("gamma", args.gamma, 0, 1)
    check_range("alpha", args.alpha, 1e-9, 1)
    check_range("epsilon", args.epsilon, 0, 1)
    check_range("episodes", args.episodes, 1, 10_000_000)
    if args.out:
        args.out = destination(args.out, "policy.csv")
        if args.out.exists():
            with args.out.open("rb") as file:
                if file.readline(100).strip() not in (b"", b"state,action,value"):
                    raise InputError(f"{args.out} is not a policy. Choose another --out.")
    if args.plot:
        require("matplotlib", "plot")
        args.plot = destination(args.plot, "learning.png")
        if args.plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise InputError(f"cannot draw to {args.plot}. End its name in .png, .pdf or .svg.")
    return args


def destination(path: Path, default: str) -> Path:
    """A folder gets a file of the `default` name, and a link is written through."""
    path = Path(os.path.realpath(path / default if path.is_dir() else path))
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"cannot write {path}. Name a file in a folder that exists.")
    return path
