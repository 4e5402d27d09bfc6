"""What the handout says in place of the chapters' own words, which give the derivations away."""

# Docstrings: what a thing must do, and not how. The chapter's examples are kept beneath them.
WORDS = {
    "tabular_q.learn_episode": """
        Play one episode, and learn into `q` from each step. Return the list of its rewards.

        Pick at random with the chance epsilon, and whenever all of the state's Qs are 0, since
        such a row knows nothing. Otherwise be greedy. `q` is a `BlankTable`: see below.""",
    "nn.Linear": "y = x W + b: each output is a weighted sum of the inputs, plus a bias.",
    "nn.Linear.backward": "Set `d_W` and `d_b` for the latest batch, and return d_x.",
    "nn.ReLU.backward": "Return d_x. `ELU`, below, is a finished example.",
    "nn.Tanh": "y = tanh(x): a smooth step from -1 to 1.",
    "nn.Tanh.backward": "Return d_x.",
    "nn.Softsign": "y = x / (1 + |x|): a step like tanh's, but gentler, and quicker to compute.",
    "nn.Softsign.backward": "Return d_x.",
    "nn.MLP.backward": "Have every layer find its gradients. Return d_x for the network's input.",
    "nn.mse": "The mean of sample_weights * error^2 over all entries, a float, and its gradient.",
    "nn.huber": """
        As `mse`, but an entry costs error^2 / 2 while |error| is at most 1. Beyond that the cost
        goes on straight, with no jump and no kink, so one wild target cannot dominate.""",
    "nn.Adam.step": """
        Move `params`, in place, as the class describes. The typical size is the root of the
        running mean of the gradient's square. Add 1e-8 to that size, lest it be 0.""",
    "replay.Replay.add": "Store it in the next slot, starting from 0. `added` counts them all.",
    "replay.Replay.sample": "An array of `size` filled slots, drawn evenly. One may come twice.",
    "replay.join": "Two consecutive transitions as one, whose target looks two steps ahead.",
    "replay.NStep.push": """
        Take a transition in, and return those that are now ready for the replay, oldest first.

        Each is joined with all that follow it, up to n in all. None may span two episodes, and
        none may be lost.""",
    "lander.train": """
        Act, remember, learn: one step of `env` in each turn of the loop, episode after episode.

            state, info = env.reset(seed=int(agent.rng.integers(2**31)))
            next_state, reward, terminated, truncated, info = env.step(action)

        The `Agent`, below, should `act`, and `remember` every `Transition`. Once it has seen
        `settings.warmup` transitions, it should `learn` whenever `update_is_due`, and after each
        update `update_target_network`. `loss` is what `learn` returned in this turn, or None.

        Those methods read `agent.transitions`, `agent.episodes` (finished ones) and
        `agent.updates`, so count each as soon as it has happened.""",
    "lander.Agent.act": """
        `explore` until `transitions` reaches `settings.warmup`, and from then on with the chance
        `epsilon`. Otherwise be `greedy`.""",
    "lander.Agent.targets": "A TD target for each transition of the batch.",
    "lander.Agent.learn": """
        `recall` a batch, and take one step of the optimiser, so that the network's Qs for the
        actions that were taken come closer to their `targets`, by `loss`. Return the loss.

        In a subclass, `values` may have other units than the network, and `targets` may run
        `network` too.""",
}

# The lines that are given around a blank: plumbing, or a planted bug.
AROUND = {
    "nn.MLP.backward": "{blank}\ncollect_gradients(self)  # copies them into `grads`\nreturn d_x",
    "nn.mse": "error = difference(prediction, target, sample_weights)\n{blank}",
    "nn.huber": "error = difference(prediction, target, sample_weights)\n{blank}",
    "nn.Adam.step": "{blank}\ntidy(self)",
    "lander.train": """
        tally = Tally(env, agent)  # keeps the score, and counts `agent.steps`
        env = agent.view(tally)  # turns observations into states
        # You may need a line or two here as well.
        while agent.progress < 1:
            {blank}
            yield Step(transition, loss, episode_over, tally.score, tally.length)""",
    "extras.td_loss": """
        {blank}  # delete this line to start the hunt
        taken = np.take_along_axis(q, actions[:, None], axis=1)
        return float(np.mean((taken - targets) ** 2))""",
    "extras.SlowCopy.__init__": """
        {blank}  # delete this line to start the hunt
        self.online = online
        self.target = online[:]""",
}

# What no step and no question uses. Some of it would also show an answer.
LEFT_OUT = {
    "tabular_q": ["plan", "value_iteration", "__getattr__", "main"],
    "replay": ["PrioritizedReplay", "SumTree"],
    "lander": ["__getattr__"],
    "refinements": [
        *("Settings.double", "Settings.prioritized", "Settings.importance", "double_td_target"),
        *("Tuned.targets", "Tuned.make_replay", "Tuned.loss"),
    ],
}
MENTIONS = r"(?i)plumbing|docs/|examples/|prioriti[sz]ed|double DQN"  # prose about those goes too
