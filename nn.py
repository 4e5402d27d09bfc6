"""Chapter 2. A neural network, its gradients and its optimiser, all by hand.

A table learns each state apart, so it knows nothing about a state that it has not met. A network
computes its answer from weights that all inputs share: what it learns about one input carries over
to similar ones. Training repeats three moves, and nothing here is about reinforcement learning:

    prediction = network.forward(x)             1. predict, and measure the error
    loss, d_prediction = mse(prediction, target)
    network.backward(d_prediction)              2. find each weight's share of the blame
    optimiser.step(network.grads)               3. move each weight a little, against its gradient

    batch     several samples, handled at once
    loss      one number that says how wrong a batch's predictions are
    x, y      a layer's input and output, one row per sample: shape (batch, features)
    d_thing   the gradient: the loss's slope in each entry of `thing`, so of the same shape

Run `python nn.py` to check the gradients and fit a curve.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]


# --- Layers ---------------------------------------------------------------------------------------


class Layer(Protocol):
    """Any object with these two methods is a layer. `backward` is one link of the chain rule."""

    def forward(self, x: Array) -> Array:
        """Return y, and remember whatever `backward` will need."""

    def backward(self, d_y: Array) -> Array:
        """Return d_x for the latest `forward`."""


class Linear:
    """y = x W + b: each output is a weighted sum of the inputs, plus a bias.

    W[i, j] reaches the loss only through x[i] W[i, j], a term of y[j]. So its gradient is
    x[i] d_y[j], summed over the batch, and that of b[j] is the sum of d_y[j]. x[i] has a term in
    every y[j], and collects from them all.

    >>> layer = Linear(W=np.array([[3.0], [4.0]]), b=np.array([1.0]))
    >>> layer.forward(np.array([[2.0, 5.0]]))   # 2*3 + 5*4 + 1
    array([[27.]])
    >>> layer.backward(np.array([[10.0]])), layer.d_W.T, layer.d_b
    (array([[30., 40.]]), array([[20., 50.]]), array([10.]))
    """

    def __init__(self, W: Array, b: Array) -> None:
        self.W, self.b = W, b  # (inputs, outputs) and (outputs,)
        self.d_W, self.d_b = np.zeros_like(W), np.zeros_like(b)

    def forward(self, x: Array) -> Array:
        self.x = x
        y: Array = x @ self.W
        y += self.b
        return y

    def backward(self, d_y: Array) -> Array:
        self.d_W = self.x.T @ d_y  # (inputs, batch) @ (batch, outputs)
        self.d_b = d_y.sum(axis=0)
        return d_y @ self.W.T  # (batch, outputs) @ (outputs, inputs)


class ReLU:
    """y = max(x, 0). Without a bend between them, two linear layers could do no more than one.

    >>> relu = ReLU()
    >>> relu.forward(np.array([-2.0, 3.0])), relu.backward(np.array([5.0, 5.0]))
    (array([0., 3.]), array([0., 5.]))
    """

    def forward(self, x: Array) -> Array:
        self.x = x
        return np.maximum(x, 0)

    def backward(self, d_y: Array) -> Array:
        """The slope is 1 where x was positive, and 0 elsewhere."""
        return d_y * (self.x > 0)


class Tanh:
    """y = tanh(x): a smooth step from -1 to 1, whose slope is 1 - y^2."""

    def forward(self, x: Array) -> Array:
        self.y: Array = np.tanh(x)
        return self.y

    def backward(self, d_y: Array) -> Array:
        slope: Array = 1 - self.y**2
        return d_y * slope


class Softsign:
    """y = x / (1 + |x|): a step like tanh's, but gentler, and several times quicker to compute.

    >>> step = Softsign()
    >>> step.forward(np.array([-1.0, 3.0])), step.backward(np.array([16.0, 16.0]))   # 16 / 2^2
    (array([-0.5 ,  0.75]), array([4., 1.]))
    """

    def forward(self, x: Array) -> Array:
        self.divisor: Array = 1 + abs(x)
        return x / self.divisor

    def backward(self, d_y: Array) -> Array:
        """The slope is 1 / (1 + |x|)^2."""
        d_x: Array = d_y / self.divisor**2
        return d_x


class ELU:
    """y = x above zero and e^x - 1 below, so unlike ReLU it never cuts the gradient off."""

    def forward(self, x: Array) -> Array:
        self.slope: Array = np.exp(np.minimum(x, 0))  # 1 above zero, e^x below
        y: Array = np.maximum(x, 0) + (self.slope - 1)
        return y

    def backward(self, d_y: Array) -> Array:
        return d_y * self.slope


ACTIVATIONS: dict[str, Any] = {"relu": ReLU, "tanh": Tanh, "softsign": Softsign, "elu": ELU}


class MLP:
    """A multi-layer perceptron: linear layers of the given sizes, with an activation between.

    `params` holds all of its weights in one flat vector. Each W and b is a view of a stretch of it,
    so changing `params` changes them. `grads` holds their gradients, in the same order.

    >>> network = MLP([8, 64, 4], np.random.default_rng(0))
    >>> network.params.shape                       # (8 + 1) * 64 + (64 + 1) * 4
    (836,)
    >>> network.forward(np.zeros((10, 8))).shape
    (10, 4)
    """

    params: Array
    grads: Array
    places: list[tuple[Any, str]]  # where each weight lives: a layer, and its name there

    def __init__(
        self,
        sizes: Sequence[int],
        rng: np.random.Generator,
        activation: Callable[[], Layer] = ReLU,
        dtype: type = np.float32,
    ) -> None:
        self.dtype = dtype
        self.layers: list[Layer] = []
        for inputs, outputs in pairwise(sizes):
            # Random, or all units would learn the same thing. Smaller when there are more inputs
            # to add up, or the signal would grow from layer to layer.
            rows = rng.uniform(-1, 1, (inputs + 1, outputs)) / np.sqrt(inputs)
            self.layers += [Linear(W=rows[:-1], b=rows[-1]), activation()]
        self.layers.pop()  # no activation after the last layer: an output may be any number
        gather(self)

    def forward(self, x: Array) -> Array:
        """Pass x through the layers in order: the output of each is the input of the next."""
        x = np.asarray(x, self.dtype)
        for layer in self.layers:
            x = layer.forward(x)
        return x

    def backward(self, d_y: Array) -> Array:
        """Backpropagation: pass the gradient from the last layer to the first, and fill `grads`."""
        for layer in reversed(self.layers):
            d_y = layer.backward(d_y)
        collect_gradients(self)
        return d_y


# --- Losses: each returns the loss and its gradient with respect to the prediction ----------------


def mse(prediction: Array, target: Array, sample_weights: Array | float = 1) -> tuple[float, Array]:
    """The mean squared error. Until chapter 5, every sample has the same weight, 1.

    >>> mse(np.array([1.0, 5.0]), np.array([0.0, 2.0]))   # (1 + 9) / 2, and 2 * error / 2
    (5.0, array([1., 3.]))
    """
    error = difference(prediction, target, sample_weights)  # prediction - target, shapes checked
    share = sample_weights / error.size
    return float((share * error**2).sum()), share * 2 * error


def huber(
    prediction: Array, target: Array, sample_weights: Array | float = 1
) -> tuple[float, Array]:
    """error^2 / 2 up to an error of 1, then a straight line, so one wild target cannot dominate.

    >>> huber(np.array([1.0, 5.0]), np.array([0.0, 2.0]))   # (0.5 + 2.5) / 2, and slope / 2
    (1.5, array([0.5, 0.5]))
    """
    error = difference(prediction, target, sample_weights)
    share, slope = sample_weights / error.size, error.clip(-1, 1)
    losses = slope * (error - slope / 2)  # error^2 / 2 up to 1, and |error| - 1/2 beyond
    return float((share * losses).sum()), share * slope


LOSSES = {"mse": mse, "huber": huber}


# --- The optimiser --------------------------------------------------------------------------------


class Adam:
    """Gradient descent in which every weight moves at about the same speed (Kingma and Ba, 2015).

    Plain descent, `params -= lr * grads`, has no learning rate `lr` that suits both large and small
    gradients. Adam steps along a running mean of each gradient, divided by its typical size.

    A running mean keeps the share beta of itself at each step. It starts at 0, and after t steps
    that 0 still has the share beta^t, so the gradients have only 1 - beta^t, and it is too small.
    Dividing by 1 - beta^t puts that right. Then the first step has the length lr, for a steep
    slope and a gentle one alike:

    >>> params = np.array([1.0, 1.0])
    >>> Adam(params, lr=0.1).step(np.array([500.0, -0.02]))
    >>> params.round(5)
    array([0.9, 1.1])
    """

    def __init__(self, params: Array, lr: float, beta1: float = 0.9, beta2: float = 0.999) -> None:
        self.params, self.lr, self.beta1, self.beta2 = params, lr, beta1, beta2
        self.mean = np.zeros_like(params)  # of the last 1 / (1 - beta1) gradients, roughly
        self.square = np.zeros_like(params)  # the same for their squares, with beta2
        self.steps = 0

    def step(self, grads: Array) -> None:
        self.steps += 1
        self.mean *= self.beta1
        self.mean += (1 - self.beta1) * grads
        self.square *= self.beta2
        self.square += (1 - self.beta2) * grads**2
        # The step is lr * (mean / mean_share) / sqrt(square / square_share).
        mean_share, square_share = 1 - self.beta1**self.steps, 1 - self.beta2**self.steps
        rate = self.lr * square_share**0.5 / mean_share
        self.params -= rate * self.mean / (np.sqrt(self.square) + 1e-8)  # never divide by 0
        tidy(self)


# --- Checking a derivative ------------------------------------------------------------------------


def check_gradient(loss: Callable[[], float], x: Array, d_x: Array, name: str = "x") -> float:
    """Compare the gradient `d_x` with the slope (loss(x + h) - loss(x - h)) / 2h, entry by entry.

    A wrong derivative seldom crashes; it only learns badly. `loss` must read `x`, which is nudged
    in place. Returns the largest error, or raises if that is too large to be rounding.

    >>> x = np.array([1.0, 3.0])
    >>> check_gradient(lambda: (x**2).sum(), x, 2 * x) < 1e-8
    True
    >>> check_gradient(lambda: (x**2).sum(), x, np.array([2.0, 3.0]))
    Traceback (most recent call last):
    AssertionError: the gradient of x[1] is off by 3: you gave 3, but the slope is 6
    """
    if x.dtype != np.float64 or d_x.shape != x.shape:
        raise ValueError(f"{name} must be float64, and its gradient must have its shape {x.shape}")
    given, slope, h = d_x.copy(), np.zeros_like(x), 1e-6
    for i in np.ndindex(x.shape):
        original = x[i]
        x[i] = original + h
        above = loss()
        x[i] = original - h
        slope[i] = (above - loss()) / (2 * h)
        x[i] = original
    errors = abs(given - slope) / np.maximum(abs(slope), 1)  # relative, where slopes are large
    i = np.unravel_index(errors.argmax(), x.shape)
    if not errors[i] < 1e-6:
        raise AssertionError(
            f"the gradient of {name}{list(map(int, i))} is off by {abs(given[i] - slope[i]):.3g}: "
            f"you gave {given[i]:.6g}, but the slope is {slope[i]:.6g}"
        )
    return float(errors[i])


def main() -> None:
    rng = np.random.default_rng(0)
    for name, activation in ACTIVATIONS.items():
        network = MLP([3, 8, 8, 2], rng, activation, dtype=np.float64)
        print(f"{name:8}  gradient error {check_layer(network, rng.normal(size=(5, 3))):.0e}")

    print("\nFitting y = sin(x)")
    network = MLP([1, 32, 32, 1], rng)
    optimiser = Adam(network.params, lr=0.003)
    for step in range(2001):
        x = rng.uniform(-3, 3, (64, 1)).astype(np.float32)
        loss, d_prediction = mse(network.forward(x), np.sin(x))
        network.backward(d_prediction)
        optimiser.step(network.grads)
        if step % 500 == 0:
            print(f"step {step:4}  loss {loss:.5f}")


# --- That was the lesson. The rest is bookkeeping, which you can skip -----------------------------


def difference(prediction: Array, target: Array, sample_weights: Array | float) -> Array:
    """NumPy would silently turn (batch, 1) minus (batch,) into (batch, batch). Refuse instead."""
    shapes = prediction.shape, target.shape, getattr(sample_weights, "shape", ()) or target.shape
    if len(set(shapes)) > 1:
        raise ValueError(f"prediction, target and sample_weights: shapes must match, not {shapes}")
    return prediction - target


def weights_in(part: Any) -> Iterator[tuple[Any, str]]:
    """Find the weights of a layer, and of any inside it: each `thing` with a `d_thing` already.

    >>> [name for layer, name in weights_in([Linear(np.ones((2, 1)), np.ones(1)), ReLU()])]
    ['W', 'b']
    """
    if isinstance(part, list | tuple):
        for layer in part:
            yield from weights_in(layer)
    elif hasattr(part, "backward"):
        for name, value in vars(part).items():
            if hasattr(part, f"d_{name}") and name not in ("x", "y"):
                yield part, name
            if name != "places":
                yield from weights_in(value)


def gather(network: MLP) -> None:
    """Move all weights into `params`, and leave each layer a view of its stretch, not a copy.

    >>> network = MLP([2, 1], np.random.default_rng(0))
    >>> network.params[:] = [3, 4, 1]
    >>> network.layers[0].W.tolist(), network.layers[0].b.tolist()
    ([[3.0], [4.0]], [1.0])
    """
    network.places = list(weights_in(network))
    arrays = [np.asarray(getattr(layer, name)) for layer, name in network.places]
    network.params = np.concatenate(arrays, axis=None, dtype=network.dtype)
    network.grads, rest = np.zeros_like(network.params), network.params
    for (layer, name), array in zip(network.places, arrays, strict=True):
        setattr(layer, name, rest[: array.size].reshape(array.shape))
        rest = rest[array.size :]


def collect_gradients(network: MLP) -> None:
    gradients = [getattr(layer, "d_" + name) for layer, name in network.places]
    np.concatenate(gradients, axis=None, out=network.grads)


def tidy(adam: Adam) -> None:
    """An idle weight's means fade toward 1e-38, below which many processors are very slow."""
    if adam.steps % 100 == 0:
        adam.mean[abs(adam.mean) < 1e-25] = 0
        adam.square[adam.square < 1e-25] = 0


def check_layer(layer: Layer, x: Array) -> float:
    """Check d_x of a layer or a whole MLP, and the gradient of each of its weights.

    The loss is sum(y * d_y), whose gradient is d_y. A d_y of all ones would hide many bugs.
    """
    weights = list(weights_in(layer))
    y = layer.forward(x)
    d_y = np.random.default_rng(0).normal(size=y.size).reshape(y.shape)
    checks = [(x, layer.backward(d_y), "x")]
    for part, name in weights_in(layer):
        label = f"{type(part).__name__}.{name}"
        if (part, name) not in weights:
            raise AssertionError(f"{label} would never be trained: make d_{name} in __init__")
        checks.append((getattr(part, name), getattr(part, f"d_{name}"), label))

    def loss() -> float:
        return float((layer.forward(x) * d_y).sum())

    return max(check_gradient(loss, *check) for check in reversed(checks))


if __name__ == "__main__":
    main()
