"""Afterstates: learn to play 1010! by learning which boards are dangerous.

DQN would need a Q for each of 300 moves. But here we know exactly what a move does; only the next
pieces are luck. So judge the board just after a move, the afterstate. One value then serves every
move that leads to that board, and we can search several moves ahead before choosing.

Every square placed scores, so a high score means a long life. The value that we learn is a risk:

    risk(board)   the discounted chance of getting stuck, if pieces came one at a time

The rules are in `ten_ten_game.py`. Run `python -m examples.ten_ten`.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import nn
from examples.ten_ten_game import CHANCES, MAX_SCORE, PIECES, PLAYED, SQUARES, TenTen, fits, place
from nn import Array
from plumbing.errors import Parser, Progress, check_range, one_line_errors

GAMMA = 0.9
Player = Callable[[dict[str, Any], Array], list[int]]  # (observation, legal mask) -> next moves


def count(marks: Array) -> Array:
    """How many are True on each board. Bytes add up fastest, and no count here passes 255."""
    return np.asarray(marks.view(np.uint8).sum(axis=(0, 1), dtype=np.uint8), np.float32)


def features(boards: Array) -> Array:
    """What the network sees of each board. It has to learn which of these things are good."""
    room = np.array([count(fits(boards, piece)) for piece in PIECES])  # places for each piece
    walled = np.zeros((12, 12, boards.shape[2]), bool)
    walled[1:-1, 1:-1] = boards
    across, down = walled[:, 1:] != walled[:, :-1], walled[1:] != walled[:-1]  # empty meets full
    narrow, flat = across[1:-1, 1:] & across[1:-1, :-1], down[1:, 1:-1] & down[:-1, 1:-1]
    shapes = [across, down, narrow & boards, flat & boards, narrow & ~boards, flat & ~boards]
    shapes += [narrow & flat & boards, across[1:] != across[:-1]]  # one-square holes, and corners
    gaps = np.concatenate([boards.view(np.uint8).sum(axis, np.uint8) for axis in (0, 1)])[None]
    lines = [gaps <= size for size in (1, 2, 3, 5, 7, 9)]  # rows and columns by how nearly full
    others = np.array([count(marks) for marks in shapes + lines])
    return np.concatenate([np.log1p(room) / 2 - 1.5, room[:1] / 20 - 3.5, others / 8 - 1]).T


def new_network(rng: np.random.Generator) -> nn.MLP:
    return nn.MLP([features(np.ones((10, 10, 1), bool)).shape[1], 48, 32, 1], rng)


def log_risk(network: nn.MLP, boards: Array) -> Array:
    """The network predicts a logarithm: among good boards, 0.1% against 0.2% is what matters."""
    return network.forward(features(boards))[:, 0]


def afterstates(boards: Array, piece: int) -> tuple[Array, Array, Array]:
    """Every way to place the piece: the new board, the board it came from, 10 * row + column."""
    free = fits(boards, piece)
    rows, columns, parents = np.unravel_index(np.flatnonzero(free), free.shape)
    after, _ = place(boards.take(parents, axis=2), piece, rows, columns)
    return after, parents, 10 * rows + columns


# --- Learning -------------------------------------------------------------------------------------


def train(network: nn.MLP, updates: int, rng: np.random.Generator) -> Iterator[float]:
    """Play 32 games side by side, with one TD update per move. Yields each update's loss.

    target = the mean, over the pieces that might come, of
             1 if the piece does not fit, and otherwise gamma * the risk after its best placement
    """
    boards = np.ones((10, 10, 32), bool)
    optimiser = nn.Adam(network.params, lr=0.0)
    for update in range(updates):
        dealt = rng.choice(PIECES, boards.shape[2], p=CHANCES)
        next_boards = np.ones_like(boards)  # a game that gets stuck starts again
        risks = np.ones((len(PIECES), boards.shape[2]), np.float32)
        for piece in PIECES:
            after, parents, _ = afterstates(boards, piece)
            scores = log_risk(network, after)
            order = scores.argsort()
            games, first = np.unique(parents[order], return_index=True)
            best = order[first]  # for each game in which the piece fits, its safest placement
            risks[piece, games] = GAMMA * np.exp(scores[best].clip(max=0))
            playing = dealt[games] == piece
            next_boards[:, :, games[playing]] = after[:, :, best[playing]]

        target = np.log(CHANCES @ risks).astype(np.float32)
        loss, d_prediction = nn.mse(log_risk(network, boards), target)
        network.backward(d_prediction[:, None])
        optimiser.lr = 0.003 * (1 - update / updates)
        optimiser.step(network.grads)
        boards = next_boards
        yield loss


# --- Playing --------------------------------------------------------------------------------------


def search(network: nn.MLP, observation: dict[str, Any], legal: Array, beam: int = 2) -> list[int]:
    """Plan the whole hand, a piece at a time, keeping only the `beam` safest boards of a kind."""
    hand = {slot: piece for slot, piece in enumerate(observation["hand"]) if piece != PLAYED}
    boards = observation["empty"].astype(bool)[:, :, None]
    plans = np.zeros((1, 0), int)  # for each board, the moves that lead to it
    for _ in hand:
        new_boards, new_plans = [], []
        for slot, piece in hand.items():
            unplayed = (plans // 100 != slot).all(axis=1)
            after, parents, places = afterstates(boards.compress(unplayed, axis=2), piece)
            new_boards.append(after)
            new_plans.append(np.column_stack([plans[unplayed][parents], 100 * slot + places]))
        if not any(map(len, new_plans)):  # look harder, then play as much of the hand as will go
            return search(network, observation, legal, 20 * beam) if beam < 500 else list(plans[0])
        boards, plans = np.concatenate(new_boards, axis=2), np.concatenate(new_plans)

        order = np.unique(log_risk(network, boards), return_index=True)[1]  # safest first, no twins
        played = (2 ** (plans[order] // 100)).sum(axis=1)  # compare only like with like
        keep = np.concatenate([order[played == these][:beam] for these in np.unique(played)])
        boards, plans = boards.take(keep, axis=2), plans[keep]
    return list(plans[0])


def random_move(rng: np.random.Generator, _: dict[str, Any], legal: Array) -> list[int]:
    return [int(rng.choice(np.flatnonzero(legal)))]


def greedy_move(observation: dict[str, Any], _: Array) -> list[int]:
    """The most points now; among equals, the place nearest the top left."""
    board = observation["empty"].astype(bool)[:, :, None]
    options: list[tuple[int, int]] = []
    for slot, piece in enumerate(observation["hand"]):
        if piece != PLAYED:
            rows, columns, parents = fits(board, piece).nonzero()
            _after, lines = place(board[:, :, parents], piece, rows, columns)
            moves = 100 * slot + 10 * rows + columns
            options += zip(-len(SQUARES[piece]) - 10 * lines, moves, strict=True)
    return [int(min(options)[1])]


def play(player: Player, seed: int, max_score: int, show: bool = False) -> int:
    env = TenTen("ansi", max_score)
    observation, info = env.reset(seed=seed)
    while True:
        for move in player(observation, info["action_mask"]):
            observation, _, terminated, truncated, info = env.step(move)
            if show and sys.stdout.isatty():
                print(env.render().replace("\n", "\033[K\n"), end="\033[K\033[9F", flush=True)
                time.sleep(0.2)
            if terminated or truncated:
                if show:
                    print(env.render())
                return min(env.score, max_score)


@one_line_errors()
def main() -> None:
    parser = Parser(description="Learn to play 1010!, show a game, and score four players.")
    parser.add_argument("--updates", type=int, default=4000, help="how long to train")
    parser.add_argument("--games", type=int, default=20, help="how many to score each player on")
    parser.add_argument("--max-score", type=int, default=MAX_SCORE, help="stop a game here")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name, value in vars(args).items():
        check_range(name, value, 0 if name == "seed" else 1, 10**9)

    rng = np.random.default_rng(args.seed)
    network, untrained, progress = new_network(rng), new_network(rng), Progress(args.updates)
    for update, loss in enumerate(train(network, args.updates, rng), 1):
        if progress.due(update):
            progress.show(update, f"update {update:5}  loss {loss:.4f}")
    progress.say(f"Trained in {time.monotonic() - progress.began:.0f} s. The start of a game:\n")
    seeds = rng.integers(2**31, size=args.games + 1).tolist()
    play(partial(search, network), seeds.pop(), min(500, args.max_score), show=True)

    players: dict[str, Player] = {
        "random": partial(random_move, rng),
        "greedy": greedy_move,
        "search, untrained": partial(search, untrained),
        "search, learned": partial(search, network),
    }
    for name, player in players.items():
        print(f"\n{name}:", end="")
        scores = []
        for seed in seeds:
            scores.append(play(player, seed, args.max_score))
            print(f" {scores[-1]}", end="", flush=True)
        print(f"\n  median {median(scores):,.0f}")


if __name__ == "__main__":
    main()
