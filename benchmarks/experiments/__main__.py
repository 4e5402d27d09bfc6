"""Run one experiment, print its figures, and draw runs/NAME/figure.png."""

from pathlib import Path

from benchmarks.experiments.on_cartpole import cartpole, forgetting, size
from benchmarks.experiments.on_gamble import gamble
from benchmarks.experiments.on_lander import settings
from benchmarks.experiments.on_maze import exploring
from plumbing.errors import Parser, check_range, one_line_errors

EXPERIMENTS = (gamble, settings, cartpole, size, forgetting, exploring)


@one_line_errors()
def main() -> None:
    by_name = {experiment.__name__: experiment for experiment in EXPERIMENTS}
    parser = Parser(prog="python -m benchmarks.experiments", description=__doc__)
    parser.add_argument("name", choices=by_name)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="another budget for each DQN run")
    args = parser.parse_args()
    check_range("seeds", args.seeds, 1, 1000)
    out = Path("runs", args.name)
    out.mkdir(parents=True, exist_ok=True)
    figure = by_name[args.name](args.seeds, out, {"steps": args.steps} if args.steps else {})
    figure.savefig(out / "figure.png", dpi=80)
    print(f"Drew {out / 'figure.png'}")


if __name__ == "__main__":
    main()
