"""The checks of chapter 2."""

from contextlib import suppress

import numpy as np

import nn

from .trials import Trial, Wrong, expect


def linear(t: Trial) -> None:
    """Write y[n, j] out as a sum. Which entries of y does each of W[i, j], b[j] and x[n, i] reach,
    in this batch and no other? Add up their shares. The shapes say which way round a product goes.
    """
    for inputs, outputs in [(2, 3), (2, 2), (1, 1), (3, 1), (1, 4), (8, 5)]:
        layer = nn.Linear(t.numbers(inputs, outputs), t.numbers(outputs))
        for call, batch in enumerate([2, 1, 3, 9], 1):
            x, d_y = t.numbers(batch, inputs), t.numbers(batch, outputs)
            layer.W[:] = t.numbers(inputs, outputs)
            t.given(f"call {call} of this layer", W=layer.W, x=x, d_y=d_y)
            layer.forward(x)
            t.compare("d_x, the result", layer.backward(d_y))
            t.compare("self.d_W", layer.d_W)
            t.compare("self.d_b", layer.d_b)
            t.compare("W and b", [layer.W, layer.b], "only the optimiser changes them")


def expect_d_x(t: Trial, layer: nn.Layer) -> None:
    for size in (3, 0.5, 30):
        for shape in [(3,), (2, 3), (3, 3), (1, 2), (5, 1), (4, 6)]:
            x, d_y = t.numbers(*shape, size=size), t.numbers(*shape)
            x[x == 0] = 0.001  # ReLU has no slope at 0
            t.given(f"{type(layer).__name__}: forward(x), then backward(d_y)", x=x, d_y=d_y)
            layer.forward(x)
            t.compare("d_x", layer.backward(d_y))


def activations(t: Trial) -> None:
    """Each y depends on its own x alone, so the chain rule is one product for each entry. Find the
    slope for x above 0 and below. Does `forward` keep x, or something that it made from x?
    """
    expect_d_x(t, getattr(nn, t.name.removesuffix(".backward"))())
    expect_d_x(t, nn.ELU())  # the finished example, in case it was edited


def backpropagation(t: Trial) -> None:
    """One layer's x is the y of the layer before it, so what is its d_x to that layer? Each of
    `self.layers` is a link of the chain, with or without weights, however many there are.
    """
    for sizes in ([2, 2], [2, 2, 2], [3, 2, 4, 1], [2, 2, 2, 2, 2, 2], [1, 3, 2]):
        network = nn.MLP(sizes, np.random.default_rng(0), nn.ELU, np.float64)
        if sizes[0] == 1:
            network.layers.insert(0, nn.ELU())  # refinements.py puts a layer in front too
        names = [type(layer).__name__ for layer in network.layers]
        for call, batch in enumerate([2, 1, 3], 1):
            network.params[:] = t.numbers(len(network.params), size=1)
            x, d_y = t.numbers(batch, sizes[0]), t.numbers(batch, sizes[-1])
            t.given(f"call {call} of this network", sizes=sizes, layers=names, x=x, d_y=d_y)
            network.forward(x)
            t.compare("d_x, the result", network.backward(d_y))
            t.compare("grads", network.grads, "`collect_gradients` fills it, after the layers run")


def losses(t: Trial) -> None:
    """Write one entry's cost, and its slope in the prediction: Huber's pieces meet at errors of -1
    and 1. Weigh both alike, and divide both by the number of entries, whatever the arrays' shape.
    """
    loss = getattr(nn, t.name)
    for case, shape in enumerate([(2,), (2, 2), (1,), (3, 1), (2, 3), (12,), (5, 4)] * 4):
        prediction, target = t.numbers(2, *shape, size=[3, 1, 1, 200][case // 7])
        if case > 7:
            prediction.flat[0] = target.flat[0] + [0, 1, -1, 1.01, -0.99][case % 5]
        weights = [1, abs(t.numbers(*shape)), 1, 0.5][case // 7]
        t.given(prediction=prediction, target=target, sample_weights=weights)
        result = loss(prediction, target, weights)
        if not isinstance(result, tuple) or len(result) != 2:
            raise Wrong(expected="a pair: the loss and its gradient", got=repr(result))
        t.compare("the loss", result[0])
        t.compare("the gradient", result[1])
        t.compare("the arguments afterwards", [prediction, target, weights], "leave them alone")
    for prediction, weights in [(np.ones((3, 1)), 1), (np.ones(3), np.ones((3, 1)))]:
        t.given(prediction=prediction, target=np.zeros(3), sample_weights=weights)
        with suppress(ValueError):
            got = repr(loss(prediction, np.zeros(3), weights))
            raise Wrong(expected="a ValueError", got=got, hint="keep the call of `difference`")


def adam(t: Trial) -> None:
    """Both running means last from step to step, as they were before their correction. Each has
    its own beta, and the first step has t = 1. `lr` may change. Change `params` in place.
    """
    for betas in [(0.9, 0.999), (0.5, 0.75), (0.0, 0.3)]:
        params, grads = t.numbers(3), np.zeros(3)
        optimiser = nn.Adam(params, 0.1, *betas)
        for step in range(1, 121):
            grads[:] = t.numbers(3) * [1, 100, 0]  # as in a network, it is always the same array
            optimiser.lr = 0.1 if step < 4 else 0.03
            t.given(f"step {step}, lr={optimiser.lr}, {betas=}", params=params, grads=grads)
            optimiser.step(grads)
            t.compare("params afterwards", params, within=1e-4)
            t.compare("grads afterwards", grads, "leave them alone")
    t.given("a first step, with lr=1", params=[0, 0], grads=[1e-5, 1e-10])
    nn.Adam(params := np.zeros(2), lr=1).step(np.array([1e-5, 1e-10]))
    got, hint = [params[0], np.sign(params[1])], "1e-8 is added to the size, not to its square"
    expect("the first param, and the sign of the second", got, [-1.0, -1], hint, within=0.05)
