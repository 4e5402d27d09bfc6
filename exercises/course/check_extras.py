"""The checks of the optional steps. A bug hunt shows its symptom, and leaves the cause to find."""

from exercises import extras

from .check_nn import expect_d_x
from .check_tabular_q import expect_learning, wander
from .trials import Trial, expect


def sarsa(t: Trial) -> None:
    """Whose Q goes into the target? Is that the very action that you then take?"""
    expect_learning(t, extras.sarsa_episode)
    world, learned = wander(t, extras.sarsa_episode)
    next_qs = [world.rows[state][action] for state, action in enumerate(world.taken)][1:]
    expect(f"the new Qs of the actions taken, {''.join(world.taken)}", learned, next_qs)


def layer_norm(t: Trial) -> None:
    """x reaches y by three roads: directly, through its row's mean, and through its spread."""
    expect_d_x(t, extras.LayerNorm())


def stalled_loss(t: Trial) -> None:
    """Print the shape of everything."""
    for rows, width in [(2, 2), (3, 2), (1, 3), (2, 4), (8, 4)] * 3:
        q, actions, targets = (
            t.numbers(rows, width),
            t.rng.randint(width, size=rows),
            t.numbers(rows),
        )
        t.given(q=q, actions=actions, targets=targets)
        t.compare("the loss", extras.td_loss(q, actions, targets))


def jumpy_targets(t: Trial) -> None:
    """How many arrays are there?"""
    copy = extras.SlowCopy(online := t.numbers(3))
    for tau in (0.25, 0.01, 1, 0.5):
        t.given("online += change, then update(tau)", online=online, change=[1, -2, 4], tau=tau)
        online += [1, -2, 4]
        copy.update(tau)
        t.compare("target and online", [copy.target, online])
