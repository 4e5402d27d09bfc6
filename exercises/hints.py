"""What a student must be told in place of a function's body, beyond what its docstring says."""

HINTS = {
    "learn_episode": """
        Reset the world. Until terminated or truncated: pick at random with the chance epsilon,
        or if every Q in the row is 0, and otherwise the `greedy` action. Step, and `update` that
        action's Q. If terminated, the next value is 0.
    """,
    "Linear.backward": """
        Set `d_W` and `d_b` afresh, and return d_x. `d_y` is (batch, outputs).
        d_W and d_x are each one `@` with one `.T`: let their shapes guide you.
    """,
    "MLP.backward": """
        Each of `gradient_getters` returns one new gradient. Lay them flat and end to end in
        `grads`, and return d_x.
    """,
    "mse": "The loss is the mean of sample_weights * error^2 over all of the `difference`.",
    "huber": "The line is |error| - 1/2. Weigh and average as in `mse`.",
    "Adam.step": """
        Count the step. Move `mean` 1 - beta1 of the way to grads, and `square` 1 - beta2 of the
        way to grads^2. With m and s for those, each divided by its own 1 - beta^steps, lower
        `params` in place by lr * m / sqrt(s). Add 1e-8 to the root, lest it be 0.
    """,
    "Replay.add": "Put each field in its column, at the next slot round the ring. Count `added`.",
    "Replay.sample": "Draw `size` slots with `rng`.",
    "NStep.push": "Add to `waiting`. Return the `release` of those with their n - 1 followers.",
    "Agent.act": """
        `explore` while `transitions` < warmup, then with the chance epsilon; else `greedy`.
        `rng.random()` draws a number from 0 to 1.
    """,
    "Agent.learn": """
        `recall` a batch, get its `targets`, and only then run `network.forward` on its states.
        Only the Qs of the actions taken go into `loss`; d_q is 0 everywhere else.
        Pass d_q backward, step the optimiser with the network's `grads`, and return the loss.
    """,
    "train": """
        Play in `agent.view(tally)`. The `Tally(env)` counts real steps, on from `agent.steps`.
        Here each makes one transition, but a variant's view may join several.
        While `agent.progress` is below 1, with the agent's own methods and counters:
        1. Between episodes, `state, info = env.reset(seed=int(agent.rng.integers(2**31)))`.
        2. `act`; `env.step` returns next_state, reward, terminated, truncated, info. Set
           `agent.steps` to the tally's. Count `transitions`, and `episodes` as they end.
        3. `remember` the `Transition`. Its discount is gamma, or 0 if the episode terminated.
        4. If `transitions` has reached the warm-up and `update_is_due()`: `learn`, count that
           in `updates`, and `update_target_network`.
        5. Move on to the next state, and yield a `Step` with the tally's score and length.
    """,
}
