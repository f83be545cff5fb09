"""The extremes that vanishing and exploding networks live in."""

import numpy as np
import pytest
import reference
from cases import batches, problem
from scipy import special

from fastnet import Network
from fastnet.catalogue.activations import Activation
from fastnet.kernels.simd.elementary import LN2

pytestmark = pytest.mark.filterwarnings("ignore:Training diverged")
DTYPES = ("float32", "float64")


def compiled(function, dtype, z):
    """function(z) through the kernels. z goes in as biases, which may be inf or NaN."""
    activation = Activation("probe", lambda z: (function(z), 0.0), code="probe")
    net = Network([1, len(z), 1], activation=activation, init="zeros", dtype=dtype)
    net.biases[0][:] = z
    return net.forward([[0.0]])[1][0][0]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "function",
    [np.exp, np.expm1, np.log, np.log1p, np.tanh, special.erf, special.erfc],
    ids=lambda f: f.__name__,
)
def test_elementary_functions_over_their_whole_range(function, dtype):
    info = np.finfo(dtype)
    side = np.concatenate(
        [np.geomspace(info.tiny * 1e3, info.max / 2, 600), np.linspace(0.01, 30, 900)]
    )
    edge = [info.maxexp * float(LN2) + offset for offset in (-0.01, 0.01)]
    z = np.concatenate([side, -side, edge, [0, 1, -1, np.inf, -np.inf, np.nan]]).astype(dtype)
    with np.errstate(all="ignore"):
        wanted = function(z.astype(float)).astype(dtype)
    if function is special.erfc:  # its tail magnifies the rounding of z * z
        z, wanted = z[~(z > 3)], wanted[~(z > 3)]
    got = compiled(function, dtype, z)
    np.testing.assert_allclose(got, wanted, rtol=16 * info.eps, atol=info.tiny)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("function", [np.sin, np.cos], ids=lambda f: f.__name__)
def test_waves(function, dtype):
    z = np.concatenate([np.linspace(-10, 10, 999), np.geomspace(10, 1e4, 500)]).astype(dtype)
    got = compiled(function, dtype, z)
    np.testing.assert_allclose(got, function(z.astype(float)), atol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("dtype", "size"),
    [("float32", 1e-25), ("float32", 1e20), ("float64", 1e-250), ("float64", 1e250)],
)
def test_extreme_norms_are_reported_as_they_are(dtype, size):
    net = Network([2, 1], init="zeros", task="binary", dtype=dtype)
    row = net.fit([[1.2 * size, 1.6 * size]], [0], steps=0).layers.iloc[0]
    assert row.grad_norm == pytest.approx(size, rel=1e-6, abs=0)
    net.weights[0][:] = 0.6 * size, 0.8 * size
    row = net.fit([[0, 0], [1.2, 1.6]], [1, 1], steps=0).layers.iloc[0]
    for column in "weight_norm", "z_std", "act_mean", "act_spread":
        assert row[column] == pytest.approx(size, rel=1e-6, abs=0)


@pytest.mark.parametrize("margin", [15, 17, 40, 80])
def test_a_confident_prediction_keeps_its_loss_and_gradient(margin):
    tail = np.exp(-margin)
    softmax, sigmoid = Network([1, 3], init="zeros"), Network([1, 1], init="zeros", task="binary")
    softmax.biases[0][0] = sigmoid.biases[0][0] = margin
    loss, _, db = softmax.gradients([[0]], [0])
    np.testing.assert_allclose([loss, *db[0]], np.array([2, -2, 1, 1]) * tail, rtol=1e-5)
    loss, _, db = sigmoid.gradients([[0]], [1])
    np.testing.assert_allclose([loss, *db[0]], [tail, -tail], rtol=1e-5)
    assert softmax.gradients([[0]], [1])[0] == pytest.approx(margin, rel=1e-6)


@pytest.mark.parametrize("log_every", [1, 1000])
def test_an_infinite_gradient_stops_a_run_whose_loss_is_finite(log_every):
    net = Network([1, 1, 1], activation="tanh", init="zeros", task="regression")
    net.fit([[1.0]], [0.0], steps=3, optimizer="sgd")
    net.weights[1][:] = 1e30
    history = net.fit([[1e30]], [1.0], steps=10, log_every=log_every)
    assert (history.status, history.steps_done) == ("diverged", 3)
    assert list(history.curves.loss) == [1]
    assert list(history.layers.grad_norm) == [np.inf, 0]
    assert net.weights[0][0, 0] == 0


@pytest.mark.parametrize("steps_before", [0, 2])
@pytest.mark.parametrize(("outlier", "last_step"), [(1e30, 9), (1e7, 10)])
def test_sgd_between_logged_steps_ends_as_it_does_when_watched(outlier, last_step, steps_before):
    """The outlier's gradient is infinite, or else so large that only its sum overflows."""
    x, y = np.zeros((200, 64)), np.zeros(200)
    y[batches(200, 8, 9)[-1][0]] = 1
    x[y == 1] = outlier
    ends = []
    for log_every in 1, 1000:
        net = Network([64, 1, 1], activation="tanh", init="zeros", task="regression")
        net.weights[1][:] = 1e31
        net.fit(x, y, steps=steps_before, optimizer="sgd", lr=1e-37, batch_size=8)
        history = net.fit(x, y, steps=10 - steps_before, log_every=log_every)
        ends.append((history, net.weights[0]))
        assert history.steps_done == last_step
    assert ends[0][0].status == ends[1][0].status
    np.testing.assert_array_equal(ends[0][1], ends[1][1])
    np.testing.assert_array_equal(ends[0][0].layers[-2:], ends[1][0].layers[-2:])


def test_finite_gradients_whose_sum_overflows_are_not_a_divergence():
    net = Network([40, 1], init="zeros", task="binary")
    history = net.fit(np.full((1, 40), 1e38), [0], steps=0)
    assert history.status == "completed"
    assert history.layers.grad_norm[0] == pytest.approx(0.5e38 * 40**0.5)


def test_a_nan_is_not_hidden_by_relu():
    net = Network([2, 4, 2], task="multiclass")
    net.weights[0][1, 1] = np.nan
    assert net.fit([[1, 1]], [0], steps=5).status == "diverged"


def test_the_callers_subnormals_survive():
    Network([1, 1], task="regression").fit([[1.0]], [1.0], steps=2)
    assert np.float32(1e-30) * np.float32(1e-10) > 0


@pytest.mark.parametrize("name", ["relu", "tanh", "sigmoid"])
@pytest.mark.parametrize("rows", [1, 19, 150])
def test_every_layer_statistic(name, rows):
    x, y = problem(np.random.default_rng(1), "multiclass", rows, 5, 3)
    net = Network(
        [5, 20, 9, 3],
        activation=name,
        init="normal",
        bias_std=3,
        task="multiclass",
        dtype="float64",
    )
    net.biases[0][:4] = -100
    first = [w.copy() for w in net.weights]
    net.fit(x, y, steps=2, optimizer="sgd", lr=0.01, batch_size="full")
    weights, biases = [w.copy() for w in net.weights], [b.copy() for b in net.biases]
    table = net.fit(x, y, steps=1).layers
    functions = [reference.ACTIVATIONS[name]] * 2
    _, dw, db = reference.gradients(weights, biases, functions, "multiclass", x, y)
    largest_slope = {"relu": np.nan, "tanh": 1, "sigmoid": 0.25}[name]
    for k, (_, z, a, slope) in enumerate(reference.forward(weights, biases, functions, x)):
        hidden = 1 if k < 2 else np.nan
        wanted = {
            "step": 2,
            "layer": k + 1,
            "grad_norm": np.linalg.norm(dw[k]),
            "bias_grad_norm": np.linalg.norm(db[k]),
            "weight_norm": np.linalg.norm(weights[k]),
            "update_norm": np.linalg.norm(net.weights[k] - weights[k]),
            "distance_from_init": np.linalg.norm(weights[k] - first[k]),
            "z_std": z.std(),
            "act_mean": a.mean(),
            "act_std": a.std(),
            "act_spread": np.sqrt(a.var(axis=0).mean()),
            "dead_fraction": hidden * ((a == 0) & (slope == 0)).all(axis=0).mean(),
            "saturated_fraction": hidden * (slope < 0.05 * largest_slope).mean()
            + 0 * largest_slope,
        }
        assert dict(table.iloc[k]) == pytest.approx(wanted, rel=1e-9, nan_ok=True)
    assert table.update_norm[3:].isna().all()


def test_a_tiny_spread_shows_beside_a_large_mean():
    x, y = problem(np.random.default_rng(0), "binary", 32, 8, 1)
    net = Network([8, *[32] * 14, 1], activation="sigmoid", init="lecun_normal", dtype="float64")
    a = net.forward(x)[1][-2]
    row = net.fit(x, y, steps=0).layers.iloc[-2]
    assert row.act_std > 0.05
    assert row.act_spread == pytest.approx(np.sqrt(a.var(axis=0).mean()), rel=1e-6, abs=0)
    assert row.act_spread < 1e-7
