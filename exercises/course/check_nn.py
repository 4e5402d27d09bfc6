"""The checks of chapter 2. A gradient is compared with the slope that nudging its input shows."""

from collections.abc import Callable
from typing import Any

import numpy as np

import nn
from nn import Array

from .verdicts import Wrong, expect, given, show


def slopes(layer: nn.Layer, x: Array, d_y: Array, nudged: Array) -> Array:
    """The gradient of sum(y * d_y) with respect to `nudged`, which is x or an array of weights."""
    found = np.zeros_like(nudged)
    for i in np.ndindex(nudged.shape):
        original = nudged[i]
        for h in (1e-6, -1e-6):
            nudged[i] = original + h
            found[i] += (layer.forward(x) * d_y).sum() / (2 * h)
        nudged[i] = original
    return found


def expect_gradient(layer: nn.Layer, x: Array, d_y: Array, hint: str) -> None:
    with given(f"{type(layer).__name__}: forward({show(x)}), then\nbackward({show(d_y)})"):
        wanted = slopes(layer, x, d_y, x)
        slips = {"that is the slope alone. The chain rule multiplies it by d_y": wanted / d_y}
        layer.forward(x.copy())
        expect("d_x", layer.backward(d_y.copy()), wanted, slips, hint=hint)


def linear() -> None:
    W, x = np.array([[1.0, 2, 0], [-1, 3, 4]]), np.array([[1.0, 2], [3, -1]])
    d_y, layer = np.array([[1.0, 0, 2], [-1, 4, 1]]), nn.Linear(W.copy(), np.ones(3))
    wanted = {name: slopes(layer, x, d_y, getattr(layer, name)) for name in ("W", "b")}
    d_x = slopes(layer, x, d_y, x)
    for when in ("", ", for a second time"):
        with given(f"W={show(W)}: forward({show(x)}), then\nbackward({show(d_y)}){when}"):
            layer.forward(x)
            expect("d_x", layer.backward(d_y.copy()), d_x)
            expect("W", layer.W, W, hint="changing the weights is the optimiser's job")
            for name, gradient in wanted.items():
                slips = {
                    f"store it in self.d_{name}": 0 * gradient,
                    "sum over the batch. The loss has taken the mean already": gradient / 2,
                    "replace the last gradient; do not add to it": gradient * 2,
                }
                hint = "each row of the batch adds its own share to each weight's gradient"
                expect(f"d_{name}", getattr(layer, f"d_{name}"), gradient, slips, hint=hint)


def activations() -> None:
    x, d_y = np.array([[-2.0, 0.5], [3, -0.25]]), np.array([[2.0, -3], [5, 4]])
    hint = "multiply d_y by the slope at x. Look at what `forward` stored, and under which name"
    for layer in (nn.ReLU(), nn.Tanh(), nn.Softsign(), nn.ELU()):
        expect_gradient(layer, x, d_y, hint)


def backpropagation() -> None:
    network = nn.MLP([2, 2, 2], np.random.default_rng(0), dtype=np.float64)
    del network.layers[1]  # the activation, which is another step
    x = np.array([[1.0, 2], [3, -1]])
    for d_y in (np.array([[1.0, 2], [-1, 4]]), np.array([[5.0, -2], [3, 1]])):
        hint = "go from the last layer to the first, and give each what the one before returned"
        expect_gradient(network, x, d_y, hint)
        with given(f"two Linear layers: forward({show(x)}), then\nbackward({show(d_y)})"):
            wanted = slopes(network, x, d_y, network.params)
            hint = "after the layers have run, overwrite it with all their gradients, in order"
            expect("grads", network.grads, wanted, hint=hint)


def expect_loss(name: str, sample_weights: Any, loss: float, gradient: Any) -> None:
    prediction, target = np.array([[1.5, 5], [-2, 0]]), np.array([[1.0, 2], [0, 0]])
    with given(
        f"{name}({show(prediction)}, {show(target)}, sample_weights={show(sample_weights)})"
    ):
        result = getattr(nn, name)(prediction, target, sample_weights)
        if not isinstance(result, tuple) or len(result) != 2:
            raise Wrong(expected="a pair: the loss and its gradient", got=show(result))
        hint = "weigh each entry, and divide by the number of entries"
        for what, got, wanted in [("loss", result[0], loss), ("gradient", result[1], gradient)]:
            slips = {
                "take the mean, not the sum": np.multiply(wanted, 4),
                "divide by the number of entries, not of rows": np.multiply(wanted, 2),
                "a factor of 2 is missing": np.multiply(wanted, 0.5),
                "the error is the prediction minus the target": np.multiply(wanted, -1),
            }
            expect(f"the {what}", got, wanted, slips, hint=hint)


def expect_refusal(loss: Callable[[Array, Array], object]) -> None:
    with given(f"{loss.__name__}, with a prediction of shape (3, 1) and a target of shape (3,)"):
        try:
            result = loss(np.ones((3, 1)), np.zeros(3))
        except ValueError:
            return
        hint = "NumPy broadcast them to (3, 3). Get the error from `difference`, which refuses"
        raise Wrong(expected="a ValueError", got=show(result), hint=hint)


def losses() -> None:
    weights = np.array([[4.0, 1], [2, 3]])
    expect_loss("mse", 1, 13.25 / 4, [[0.25, 1.5], [-1, 0]])
    expect_loss("mse", weights, 18 / 4, [[1, 1.5], [-2, 0]])
    expect_refusal(nn.mse)
    expect_loss("huber", 1, 4.125 / 4, [[0.125, 0.25], [-0.25, 0]])
    expect_loss("huber", weights, 6 / 4, [[0.5, 0.25], [-0.5, 0]])
    expect_refusal(nn.huber)


def adam() -> None:
    with given("params=[1, 1, 1], lr=0.1, and a first step with grads=[500, -0.02, 0]"):
        params = np.ones(3)
        nn.Adam(params, lr=0.1).step(np.array([500, -0.02, 0]))
        slips = {
            "change `params` in place, with -=, because the layers are views of it": [1, 1, 1],
            "divide both averages by their 1 - beta^steps": [0.68377, 1.31622, 1],
            "step against the gradient": [1.1, 0.9, 1],
        }
        hint = "count the step before the correction, and keep the 1e-8 outside the root"
        expect("params", params, [0.9, 1.1, 1], slips, hint=hint, within=1e-4)
    params = np.ones(1)
    optimiser = nn.Adam(params, lr=0.1, beta1=0.5, beta2=0.75)
    with given("params=[1], lr=0.1, beta1=0.5, beta2=0.75, and steps with grads=[2], then [-4]"):
        optimiser.step(np.array([2.0]))
        optimiser.step(np.array([-4.0]))
        hint = "keep both averages from step to step, uncorrected, and use this Adam's own betas"
        expect("params", params, [0.9607], hint=hint, within=1e-4)
    with given("the same Adam, with its lr then set to 1, and a third step with grads=[0]"):
        optimiser.lr = 1
        optimiser.step(np.zeros(1))
        expect("params", params, [1.306], hint="read self.lr at every step", within=1e-4)
