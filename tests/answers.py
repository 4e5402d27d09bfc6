"""Answers that a student might give to the assignment, in the form of function bodies."""

OTHERWISE = {  # these also draw their random numbers in another order
    "tabular_q.td_target": "return next_value * discount + reward",
    "tabular_q.update": "row[action] = (1 - alpha) * row[action] + alpha * target",
    "tabular_q.learn_episode": """
rewards, s, done = [], world.reset(rng), False
while not done:
    any_action = rng.choice(world.actions(s))
    knows = set(q[s].values()) != {0}
    a = greedy(q[s]) if knows and rng.random() >= epsilon else any_action
    s2, r, terminated, truncated = world.step(a)
    target = r if terminated else td_target(r, gamma, q[s2][greedy(q[s2])])
    update(q[s], a, target, alpha)
    rewards += [r]
    s, done = s2, terminated or truncated
return rewards""",
    "nn.Linear.backward": """
self.d_W[:] = np.einsum("bi,bo->io", self.x, d_y)
self.d_b[:] = np.sum(d_y, 0)
return np.dot(self.W, d_y.T).T""",
    "nn.ReLU.backward": "return np.where(self.x <= 0, 0, d_y)",
    "nn.Tanh.backward": "return d_y * (1 - self.y) * (1 + self.y)",
    "nn.Softsign.backward": "return d_y / self.divisor / self.divisor",
    "nn.MLP.backward": """
d = d_y
for layer in self.layers[::-1]:
    d = layer.backward(d)
collect_gradients(self)
return d""",
    "nn.mse": """
e = difference(prediction, target, sample_weights)
return float(np.mean(sample_weights * e * e)), 2 * sample_weights * e / e.size""",
    "nn.huber": """
e = difference(prediction, target, sample_weights)
each = np.where(abs(e) <= 1, e * e / 2, abs(e) - 0.5)
slope = np.where(abs(e) <= 1, e, np.sign(e))
return float(np.mean(sample_weights * each)), sample_weights * slope / e.size""",
    "nn.Adam.step": """
self.steps += 1
self.mean = self.beta1 * self.mean + (1 - self.beta1) * grads
self.square = self.beta2 * self.square + (1 - self.beta2) * grads * grads
m, s = self.mean / (1 - self.beta1**self.steps), self.square / (1 - self.beta2**self.steps)
self.params[:] = self.params - self.lr * m / (s**0.5 + 1e-8)""",
    "replay.Replay.add": """
for i in range(5):
    self.columns[i][self.added % self.capacity] = transition[i]
self.added = self.added + 1""",
    "replay.Replay.sample": "return self.rng.integers(0, len(self), size)",
    "replay.join": """
total = second.reward * first.discount + first.reward
both = second.discount * first.discount
return first._replace(reward=total, next_state=second.next_state, discount=both)""",
    "replay.NStep.push": """
self.waiting.append(transition)
return list(self.release(0) if episode_over else self.release(self.n - 1))""",
    "lander.td_target": "return np.max(next_q, -1) * discount + reward",
    "lander.follow": "slow[:] = (1 - tau) * slow + tau * fast",
    "lander.Agent.act": """
lucky = self.rng.uniform() > self.epsilon
if lucky and self.transitions >= self.settings.warmup:
    return self.greedy(state)
return self.explore()""",
    "lander.Agent.targets": """
_, _, r, s2, discount = batch
return r + discount * self.target_network.forward(s2).max(1)""",
    "lander.Agent.learn": """
batch = self.recall()
y = self.targets(batch)
q = self.network.forward(batch.state)
taken = np.eye(self.n_actions, dtype=q.dtype)[batch.action]
loss, d = self.loss((q * taken).sum(1), y)
self.network.backward(taken * d[:, None])
self.optimiser.step(self.network.grads)
return loss""",
    "lander.train": """
tally = Tally(env, agent)
view = agent.view(tally)
while agent.progress < 1:
    s, done = view.reset(seed=int(agent.rng.random() * 1e9))[0], False
    while not done and agent.progress < 1:
        a = agent.act(s)
        s2, r, terminated, truncated, _ = view.step(a)
        done, loss = terminated or truncated, None
        agent.transitions = agent.transitions + 1
        t = Transition(s, a, r, s2, agent.settings.gamma * (not terminated))
        agent.remember(t, done)
        agent.episodes += int(done)
        if agent.update_is_due() and agent.transitions >= agent.settings.warmup:
            loss = agent.learn()
            agent.updates += 1
            agent.update_target_network()
        yield Step(t, loss, done, tally.score, tally.length)
        s = s2""",
    "extras.sarsa_episode": """
def pick(s):
    lost = all(value == 0 for value in q[s].values())
    return rng.choice(world.actions(s)) if lost or rng.random() < epsilon else greedy(q[s])
s, rewards, terminated, truncated = world.reset(rng), [], False, False
a = pick(s)
while not (terminated or truncated):
    s2, r, terminated, truncated = world.step(a)
    a2 = pick(s2)
    q[s][a] += alpha * (r + gamma * (not terminated) * q[s2][a2] - q[s][a])
    s, a, rewards = s2, a2, [*rewards, r]
return rewards""",
    "extras.LayerNorm.backward": """
n, total = d_y.shape[-1], lambda x: x.sum(-1)[..., None]
return (n * d_y - total(d_y) - self.y * total(d_y * self.y)) / n / self.spread""",
    "extras.td_loss": """
return np.mean((np.take_along_axis(q, actions[:, None], axis=1) - targets[:, None]) ** 2)""",
    "extras.SlowCopy.__init__": "self.online, self.target = online, np.array(online)",
}

ALSO_RIGHT = {  # edits that leave them right
    "tabular_q.td_target": [
        (
            "return next_value * discount + reward",
            "return float(reward + discount * next_value) if discount else reward",
        )
    ],
    "tabular_q.learn_episode": [
        ("r if terminated else td_target(r, gamma,", "td_target(r, 0 if terminated else gamma,"),
        ("q[s2][greedy(q[s2])]", "np.max(list(q[s2].values()))"),
        ("rng.choice(world.actions(s))", "list(q[s])[rng.randrange(len(q[s]))]"),
        ("greedy(q[s]) if knows and", "max(q[s], key=lambda a: (q[s][a], rng.random())) if"),
    ],
    "nn.Linear.backward": [("self.d_b[:] = np.sum(d_y, 0)", "self.d_b = np.ones(len(d_y)) @ d_y")],
    "nn.ReLU.backward": [
        ("return np.where(self.x <= 0, 0, d_y)", "d_y[self.x < 0] = 0\nreturn d_y")
    ],
    "nn.Softsign.backward": [("/ self.divisor / self.divisor", "* self.divisor**-2.0")],
    "nn.MLP.backward": [
        ("for layer in self.layers[::-1]", "for layer in list(reversed(self.layers))")
    ],
    "nn.mse": [
        (
            "float(np.mean(sample_weights * e * e))",
            "np.sum(sample_weights * np.square(e)) / target.size",
        )
    ],
    "nn.huber": [
        ("np.where(abs(e) <= 1, e, np.sign(e))", "e / np.maximum(abs(e), 1)"),
        ("abs(e) <= 1, e * e", "abs(e) < 1, e * e"),
    ],
    "nn.Adam.step": [
        (
            "self.beta1 * self.mean + (1 - self.beta1) * grads",
            "self.mean + (1 - self.beta1) * (grads - self.mean)",
        )
    ],
    "replay.Replay.add": [("transition[i]", "np.array(transition[i], copy=True)")],
    "replay.Replay.sample": [
        ("integers(0, len(self), size)", "choice(min(self.added, self.capacity), size)"),
        (
            "self.rng.integers(0, len(self), size)",
            "np.array([self.rng.integers(len(self)) for _ in range(size)])",
        ),
        (
            "self.rng.integers(0, len(self), size)",
            "np.sort(self.rng.integers(len(self), size=size))",
        ),
    ],
    "replay.NStep.push": [
        ("return list(", "yield from ("),
        (
            "return list(",
            "if len(self.waiting) < self.n and not episode_over:\n    return iter(())\nreturn (",
        ),
    ],
    "lander.td_target": [("np.max(next_q, -1)", "np.array([max(row) for row in next_q])")],
    "lander.follow": [
        ("slow[:] = (1 - tau) * slow + tau * fast", "slow *= 1 - tau\nslow += tau * fast")
    ],
    "lander.Agent.act": [
        ("self.greedy(state)", "int(np.argmax(self.values(state)))"),
        ("self.rng.uniform() > self.epsilon", "self.rng.binomial(1, 1 - self.epsilon)"),
    ],
    "lander.Agent.targets": [
        (
            "r + discount * self.target_network.forward(s2).max(1)",
            "td_target(discount=discount, reward=r, next_q=self.target_network.forward(s2))",
        )
    ],
    "lander.Agent.learn": [
        ("(q * taken).sum(1)", "q[np.arange(self.settings.batch_size), batch.action]"),
        (
            "(q * taken).sum(1), y)",
            "np.take_along_axis(q, batch.action[:, None], 1), y[:, None])\nd = d[:, 0]",
        ),
        ("batch =", "if len(self.replay) < self.settings.batch_size:\n    return 0.0\nbatch ="),
        ("(q * taken).sum(1), y", "targets=y, predictions=(q * taken).sum(1)"),
        (
            "y = self.targets(batch)",
            "self.network.forward(batch.state)\ny = self.targets(batch=batch)",
        ),
    ],
    "lander.train": [
        ("agent.remember(t, done)", "agent.remember(episode_over=done, transition=t)"),
        ("agent.update_is_due()", "agent.transitions % agent.settings.update_every == 0"),
        (
            "seed=int(agent.rng.random() * 1e9)",
            "seed=None if agent.episodes else agent.settings.seed",
        ),
        ("while agent.progress < 1:", "view.reset(seed=0)\nwhile agent.progress < 1:"),
        ("view.step(a)", "view.step(action=a)"),
        ("if agent.update", "if len(agent.replay) >= agent.settings.batch_size and agent.update"),
    ],
}

WRONG = {  # edits that spoil the answers above
    "tabular_q.td_target": [
        ("next_value * discount + reward", "discount * (reward + next_value)"),
        (" * discount", ""),
        ("return ", ""),
        ("return next_value * discount + reward", "return max(next_value, 0) * discount + reward"),
        (
            "return next_value * discount + reward",
            "return round(next_value * discount + reward, 2)",
        ),
    ],
    "tabular_q.update": [
        ("(1 - alpha) * ", ""),
        ("row[action] =", "return"),
        ("(1 - alpha) * row[action]", "(1 - alpha) * max(row.values())"),
        ("row[action] =", "row[greedy(row)] ="),
    ],
    "tabular_q.learn_episode": [
        ("r if terminated", "r if terminated or truncated"),
        ("r if terminated", "r if terminated and not truncated"),
        ("r if terminated else ", ""),
        ("s2, terminated or truncated", "s2, terminated"),
        ("s, done = s2,", "s, done = s,"),
        (">= epsilon", ">= 0"),
        ("rng.choice", "random.choice"),
        ("greedy(q[s2])", "greedy(q[s2]) if rng.random() >= epsilon else any_action"),
        ("q[s2][greedy(q[s2])]", "max(0, *q[s2].values())"),
        ("q[s2][greedy(q[s2])]", "max(q.get(s2).values())"),
        ("q[s2][greedy(q[s2])]", "max(q[s2])"),
        ("q[s2][greedy(q[s2])]", "q[s2].get(a, 0)"),
        ("knows and ", ""),
        ("while not done", "rng = random.Random(0)\nwhile not done"),
        ("set(q[s].values()) != {0}", "all(q[s].values())"),
        ("set(q[s].values()) != {0}", "sum(q[s].values()) != 0"),
        ("set(q[s].values()) != {0}", "max(q[s].values()) != 0"),
        ("world.actions(s)", "[a for a in q[s] if a != greedy(q[s])] or ['wait']"),
        ("while not done", "while not done and len(rewards) < 1000"),
        ("rewards += [r]", "rewards += [target]"),
        ("return rewards", "return sum(rewards)"),
        ("rewards += [r]", "rewards += [r]; epsilon *= 0.999"),
        ("    update(", "    if not truncated: update("),
        ("    update(", "    if r: update("),
    ],
    "nn.Linear.backward": [
        ("np.sum", "np.mean"),
        ("d_W[:] =", "d_W +="),
        ("self.W, d_y.T", "self.W.T, d_y"),
        ("self.W, d_y.T", "self.W, d_y"),
        ("np.sum(d_y, 0)", "d_y.sum()"),
        ("np.sum(d_y, 0)", "d_y[0]"),
        ("self.x, d_y)", "self.x, d_y) / len(d_y)"),
        ("return", "self.W -= 0.001 * self.d_W\nreturn"),
        ("self.d_b[:] = np.sum(d_y, 0)", "self.d_b = d_y.sum(0, keepdims=True)"),
    ],
    "nn.ReLU.backward": [
        ("0, d_y", "0, 1"),
        ("self.x", "d_y"),
        ("0, d_y", "0.01 * d_y, d_y"),
        ("0, d_y", "0, d_y * self.x"),
        ("<= 0", "<= 0.1"),
    ],
    "nn.Tanh.backward": [
        ("(1 - self.y) * (1 + self.y)", "(1 - np.tanh(self.y) ** 2)"),
        ("(1 + self.y)", "(1 - self.y)"),
        ("(1 - self.y) * (1 + self.y)", "self.y * (1 - self.y)"),
    ],
    "nn.Softsign.backward": [
        ("d_y / self.divisor", "d_y"),
        ("/ self.divisor / self.divisor", "/ (1 + abs(self.divisor)) ** 2"),
    ],
    "nn.MLP.backward": [
        ("[::-1]", ""),
        ("backward(d)", "backward(d_y)"),
        ("self.layers[::-1]", "self.layers[::-2]"),
        ("self.layers[::-1]", "[self.layers[-1], self.layers[0]]"),
        ("self.layers[::-1]", "self.layers[:-4:-1]"),
        ("self.layers[::-1]", "self.layers[:0:-1]"),
        ("for layer in self.layers[::-1]", "self.layers.reverse()\nfor layer in self.layers"),
        ("return d", "return d_y"),
        ("collect_gradients(self)", ""),
    ],
    "nn.mse": [
        ("difference(prediction, target, sample_weights)", "prediction - target"),
        ("2 * ", ""),
        (" / e.size", ""),
        ("e.size", "len(e)"),
        ("2 * sample_weights", "2"),
        ("e.size", "(e.shape[0] * e.shape[1])"),
        ("e.size", "np.sum(sample_weights * np.ones_like(e))"),
        ("sample_weights * e * e", "(sample_weights * e) ** 2"),
        ("prediction, target,", "target, prediction,"),
    ],
    "nn.huber": [
        (" - 0.5", ""),
        ("np.sign(e)", "1"),
        ("abs(e) <= 1, e * e", "abs(e) <= 1.5, e * e"),
        ("abs(e) <= 1, e,", "abs(e) <= 1.5, e,"),
        ("abs(e) <= 1, e,", "e <= 1, e,"),
        ("abs(e) <= 1, e,", "abs(e).mean() <= 1, e,"),
        ("np.sign(e)", "(e > 1) * 1.0 - (e <= -1.1)"),
        ("sample_weights * slope", "slope"),
    ],
    "nn.Adam.step": [
        ("params[:] =", "params ="),
        ("self.lr * m / (s**", "self.lr * self.mean / (self.square**"),
        ("self.steps += 1", "self.steps = 1"),
        (" + 1e-8", ""),
        ("(s**0.5 + 1e-8)", "(s + 1e-8) ** 0.5"),
        ("1e-8", "1e-4"),
        ("self.beta1**self.steps", "0.9**self.steps"),
        ("self.beta1**self.steps", "self.beta1"),
        ("self.steps += 1", "self.steps = min(self.steps + 1, 100)"),
        ("m, s =", "m, s = self.mean, self.square ="),
        ("self.steps += 1", "self.steps += 1; grads = grads.clip(-10, 10)"),
    ],
    "replay.Replay.add": [
        ("self.added % self.capacity", "min(self.added, self.capacity - 1)"),
        ("self.added + 1", "(self.added + 1) % self.capacity"),
        ("range(5)", "range(4)"),
        ("self.added % self.capacity", "len(self) % self.capacity"),
        ("self.added % self.capacity", "(self.added + 1) % self.capacity"),
        ("self.added + 1", "min(self.added + 1, self.capacity)"),
    ],
    "replay.Replay.sample": [
        ("len(self)", "self.capacity"),
        ("len(self)", "self.added"),
        ("len(self)", "len(self) - 1"),
        ("self.rng.integers", "np.random.randint"),
        ("integers(0, len(self), size)", "choice(len(self), size, replace=False)"),
        ("integers(0, len(self), size)", "choice(len(self), size, replace=size > len(self))"),
        (", size)", ", min(size, len(self)))"),
        ("self.rng.", "np.random.default_rng(0)."),
        ("len(self)", "self.added % self.capacity or self.capacity"),
        (
            "self.rng.integers(0, len(self), size)",
            "(self.rng.integers(len(self)) + np.arange(size)) % len(self)",
        ),
        ("integers(0, len(self), size)", "uniform(0, len(self) - 1, size).round().astype(int)"),
    ],
    "replay.join": [
        ("second.discount * first.discount", "first.discount**2"),
        ("reward * first", "reward * second"),
        ("first._replace(", "second._replace(state=first.state, "),
        ("second.discount * first.discount", "min(second.discount, first.discount)"),
        ("second.next_state", "second.state"),
    ],
    "replay.NStep.push": [
        ("release(0)", "release(2)"),
        (" - 1", ""),
        ("return list", "if len(self.waiting) < self.n:\n    return []\nreturn list"),
        ("if episode_over", "if transition.discount == 0"),
        ("return list", "self.waiting = deque(self.waiting, self.n - 1)\nreturn list"),
        ("self.n - 1", "max(self.n - 1, 1)"),
        ("return list", "if episode_over:\n    self.waiting.clear()\nreturn list"),
    ],
    "lander.td_target": [
        (", -1", ", 0"),
        (", -1", ""),
        (", -1", ", -1, keepdims=True"),
        ("np.max", "np.argmax"),
        ("np.max(next_q, -1)", "np.max(next_q, -1, initial=0)"),
        ("* discount", "* 0.99 * (discount > 0)"),
        ("np.max", "np.mean"),
        ("np.max(next_q, -1) * discount + reward", "list(next_q.max(1) * discount + reward)"),
        (
            "return np.max(next_q, -1) * discount + reward",
            "reward += np.max(next_q, -1) * discount\nreturn reward",
        ),
    ],
    "lander.follow": [
        ("slow[:]", "slow"),
        ("(1 - tau) * ", ""),
        ("(1 - tau) * slow + tau * fast", "tau * slow + (1 - tau) * fast"),
        ("slow[:] = (1 - tau) * slow + tau * fast", "fast *= tau\nslow *= 1 - tau\nslow += fast"),
    ],
    "lander.Agent.act": [
        ("> self.epsilon", "< self.epsilon"),
        (" and self.transitions >= self.settings.warmup", ""),
        ("self.transitions", "self.steps"),
        ("self.rng.uniform", "np.random.uniform"),
        ("self.explore()", "self.rng.integers(self.n_actions)"),
        (
            "self.epsilon",
            "max(self.settings.epsilon_min, self.settings.epsilon_decay**self.episodes)",
        ),
        (">= self.settings", "> self.settings"),
        ("self.transitions", "len(self.replay)"),
        ("self.greedy(state)", "self.target_network.forward(state).argmax()"),
        ("self.greedy(state)", "self.values(state).max()"),
        ("lucky =", "self.explore()\nlucky ="),
        ("self.rng.uniform()", "self.rng.integers(2)"),
        ("self.rng.uniform()", "self.rng.normal()"),
        ("self.explore()", "self.rng.choice(self.legal)"),
        ("self.greedy(state)", "self.greedy(state[None])"),
    ],
    "lander.Agent.targets": [
        ("target_network", "network"),
        ("(s2)", "(batch.state)"),
        ("+ discount", "+ self.settings.gamma"),
        ("self.target_network.forward", "self.values"),
        (".max(1)", "[np.arange(len(r)), batch.action]"),
        (".max(1)", "[np.arange(len(r)), self.greedy(s2)]"),
        ("+ discount", "+ self.settings.gamma * discount"),
    ],
    "lander.Agent.learn": [
        ("(q * taken).sum(1)", "q.max(1)"),
        ("(q * taken).sum(1)", "q[:, batch.action]"),
        (".sum(1)", ".sum(1, keepdims=True)"),
        (".sum(1), y", ".sum(1), self.targets(batch)"),
        ("self.network.forward", "self.values"),
        ("taken * d", "np.ones_like(q) * d"),
        ("self.optimiser.step(self.network.grads)", ""),
        ("self.network.grads", "taken * d[:, None]"),
        ("self.network.grads", "self.network.params"),
        ("self.targets(batch)", "self.targets(self.recall())"),
        ("self.recall()", "self.replay.batch(self.replay.sample(self.settings.batch_size))"),
        ("self.loss(", "nn.mse("),
        ("batch.state", "batch.next_state"),
        ("self.network.forward", "self.target_network.forward"),
        ("(taken * d", "(-taken * d"),
        ("d[:, None])", "d[:, None] / len(q))"),
        ("return loss", "return loss, d"),
        ("return loss", "self.updates += 1\nreturn loss"),
        ("return loss", "self.target_network.params[:] = self.network.params\nreturn loss"),
        ("[batch.action]", "[q.argmax(1)]"),
    ],
    "lander.train": [
        ("(not terminated)", "(not done)"),
        ("(not terminated)", "(truncated or not terminated)"),
        ("r, s2, agent", "r, view.reset()[0] if done else s2, agent"),
        ("view = agent.view(tally)", "view = tally"),
        ("seed=int(agent.rng.random() * 1e9)", ""),
        ("seed=int(agent.rng.random() * 1e9)", "seed=agent.settings.seed"),
        ("loss = terminated or truncated", "loss = terminated"),
        ("        s = s2", ""),
        (">= agent.settings.warmup", ">= 0"),
        ("agent.update_target_network()", ""),
        ("agent.remember(t, done)", "agent.remember(t, terminated)"),
        ("agent.remember(t, done)", "agent.replay.add(t)"),
        ("int(done)", "int(terminated)"),
        ("int(done)", "terminated + truncated"),
        ("agent.transitions >=", "agent.transitions >"),
        ("agent.transitions >=", "agent.steps >="),
        ("agent.transitions >=", "len(agent.replay) >="),
        ("agent.update_is_due() and ", ""),
        ("            agent.update_target", "        agent.update_target"),
        ("        yield", "        if done: yield"),
        ("while not done and agent.progress < 1", "while not done"),
        ("agent.act(s)", "agent.greedy(s)"),
        ("Transition(s, a,", "Transition(s2, a,"),
        ("Transition(s, a, r,", "Transition(s, a, tally.score,"),
        ("Transition(s, a, r,", "Transition(s, a, max(-1, min(r, 1)),"),
        ("s = s2", "s = s2; agent.steps += 1"),
        ("view.reset(", "tally.reset("),
        ("agent.settings.gamma", "0.99"),
    ],
    "extras.sarsa_episode": [
        ("q[s2][a2] -", "max(q[s2].values()) -"),
        ("= s2, a2,", "= s2, pick(s2),"),
        ("(not terminated)", "(not (terminated or truncated))"),
    ],
    "extras.LayerNorm.backward": [(" - total(d_y) ", " "), ("x.sum(-1)", "x.sum(1)")],
    "extras.td_loss": [("targets[:, None]", "targets"), ("np.mean", "np.sum")],
    "extras.SlowCopy.__init__": [
        ("np.array(online)", "online[:]"),
        ("= online, ", "= online.copy(), "),
        ("np.array", "np.zeros_like"),
    ],
}
