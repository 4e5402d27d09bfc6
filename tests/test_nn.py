import numpy as np
import pytest

import nn


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("activation", nn.ACTIVATIONS)
@pytest.mark.parametrize("sizes", [[3, 2], [3, 5, 1], [4, 7, 6, 5, 4, 3]])
def test_backprop_matches_finite_differences(activation, sizes, rng):
    network = nn.MLP(sizes, rng, nn.ACTIVATIONS[activation], np.float64)
    assert nn.check_layer(network, rng.normal(size=(6, sizes[0]))) < 1e-7


@pytest.mark.parametrize(
    ("name", "expected"),
    [("relu", [0, 2]), ("tanh", [-0.761594, 0.964028]), ("elu", [-0.632121, 2])],
)
def test_activations_have_their_textbook_values(name, expected):
    assert nn.ACTIVATIONS[name]().forward(np.array([-1.0, 2.0])) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("loss", nn.LOSSES.values())
@pytest.mark.parametrize("shape", [(9,), (4, 3)])
def test_weighted_losses_match_finite_differences(loss, shape, rng):
    prediction, target, weights = rng.normal(size=shape), rng.normal(size=shape), rng.random(shape)
    _, gradient = loss(prediction, target, weights)
    error = nn.check_gradient(lambda: loss(prediction, target, weights)[0], prediction, gradient)
    assert error < 1e-7


@pytest.mark.parametrize("loss", nn.LOSSES.values())
def test_a_column_never_broadcasts_against_a_row(loss):
    with pytest.raises(ValueError, match="shapes must match"):
        loss(np.zeros((4, 1)), np.zeros(4))
    with pytest.raises(ValueError, match="shapes must match"):
        loss(np.zeros(4), np.zeros(4), np.ones((4, 1)))


@pytest.mark.parametrize("wrong", [lambda y: 1 - y, lambda y: 1.001 - y**2, lambda y: y * np.nan])
def test_the_check_catches_a_wrong_derivative(wrong, rng):
    class Wrong(nn.Tanh):
        def backward(self, d_y):
            return d_y * wrong(self.y)

    with pytest.raises(AssertionError, match=r"gradient of x\[\d, \d\] is off by"):
        nn.check_layer(Wrong(), rng.normal(size=(4, 3)))


def test_the_check_names_the_wrong_parameter(rng):
    class MeanBias(nn.Linear):
        def backward(self, d_y):
            d_x = super().backward(d_y)
            self.d_b[:] = d_y.mean(axis=0)
            return d_x

    network = nn.MLP([3, 4, 2], rng, dtype=np.float64)
    network.layers[2].__class__ = MeanBias
    with pytest.raises(AssertionError, match=r"MeanBias.b\[\d\] is off by"):
        nn.check_layer(network, rng.normal(size=(4, 3)))


def test_the_check_refuses_float32_whose_rounding_would_look_like_a_bug(rng):
    with pytest.raises(ValueError, match="float64"):
        nn.check_layer(nn.MLP([3, 2], rng), rng.normal(size=(4, 3)))


def test_adam_matches_two_steps_worked_by_hand():
    params = np.array([1.0])
    adam = nn.Adam(params, lr=0.1)
    adam.step(np.array([2.0]))  # mean 0.2 / 0.1 = 2; square 0.004 / 0.001 = 4
    assert params[0] == pytest.approx(0.9)
    adam.step(np.array([-1.0]))  # mean 0.08 / 0.19 = 0.421053; square 0.004996 / 0.001999 = 2.49925
    assert params[0] == pytest.approx(0.9 - 0.1 * 0.421053 / 1.580902, abs=1e-6)


def test_adam_never_holds_denormals():
    adam = nn.Adam(np.ones(1, np.float32), lr=0.1)
    adam.step(np.ones(1, np.float32))
    for _ in range(1500):
        adam.step(np.zeros(1, np.float32))
        assert not 0 < adam.mean[0] < np.finfo(np.float32).tiny


@pytest.mark.parametrize("activation", nn.ACTIVATIONS.values())
@pytest.mark.parametrize("loss", nn.LOSSES.values())
def test_float64_does_not_creep_in(activation, loss, rng):
    network = nn.MLP([3, 4, 2], rng, activation)
    _, gradient = loss(network.forward(rng.normal(size=(5, 3))), np.zeros((5, 2), np.float32))
    assert network.backward(gradient).dtype == np.float32


def test_a_deep_network_learns(rng):
    network = nn.MLP([4, 1024, 512, 256, 128, 64, 32, 1], rng)
    adam, x = nn.Adam(network.params, 1e-3), rng.normal(size=(16, 4)).astype(np.float32)
    for _ in range(40):
        loss, gradient = nn.mse(network.forward(x), x[:, :1])
        network.backward(gradient)
        adam.step(network.grads)
    assert loss < 0.1 * x[:, 0].var()


def test_the_demonstration_fits_its_curve(capsys):
    nn.main()
    assert float(capsys.readouterr().out.split()[-1]) < 0.002
