import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from cases import batches, problem

from fastnet import InputError, Network
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.data.dataset import Rows
from fastnet.kernels import loop

# The six-row example of CSDN post 78882198, by wangpengfei_p. The outputs are PyTorch's.
X = [[1, 2, 4], [4, 6, 8], [4, 5, 6], [3, 5, 9], [2, 4, 0], [9, 2, 7]]
Y = [1, 0, 0, 1, 1, 0]
W1 = [
    [-0.02040112, 0.00635929, 0.00550285],
    [0.00122742, -0.01549515, 0.00136167],
    [0.0053168, 0.01280098, -0.01165329],
    [0.01182547, 0.00668149, -0.00582494],
]
W2 = [[-0.00247357, 0.00408811, 0.0008681, 0.00588481]]
OUTPUTS = [
    0.991050789734,
    0.032928858585,
    0.032928858585,
    0.999555490964,
    0.996803818227,
    0.032928858585,
]
PLAIN = {"optimizer": "sgd", "lr": 0.01, "batch_size": "full"}


def six_row_network(dtype="float64"):
    net = Network([3, 4, 1], init="small_normal", task="binary", dtype=dtype)
    net.weights[0][...], net.weights[1][...] = W1, W2
    return net


def assert_same_bits(a, b):
    for ours, theirs in zip(sum(a.parameters, ()), sum(b.parameters, ()), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 2e-5)])
def test_the_six_row_example(dtype, tolerance):
    net = six_row_network(dtype)
    history = net.fit(X, Y, steps=10_000, **PLAIN)
    near = {"abs": tolerance, "rel": 0}
    assert list(history.curves.loss.iloc[[0, -1]]) == pytest.approx(
        [0.693198652957, 0.018847509069], **near
    )
    assert list(history.layers.grad_norm[:2]) == pytest.approx(
        [6.932799948381e-3, 9.229427627926e-3], **near
    )
    assert list(net.predict_proba(X)[:, 1]) == pytest.approx(OUTPUTS, **near)
    net.fit(X, Y, steps=1000, **PLAIN)
    assert net.fit(X, Y, steps=1000, **PLAIN).curves.step.iloc[[0, -1]].tolist() == [11_000, 12_000]
    assert np.abs(net.predict_proba(X)[:, 1] - Y).mean() == pytest.approx(0.014404940343, **near)
    at_once = six_row_network(dtype)
    at_once.fit(X, Y, steps=12_000, **PLAIN)
    assert_same_bits(net, at_once)
    assert list(net.predict(X)) == Y


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_two_calls_with_a_save_between_equal_one(optimizer, dtype, tmp_path):
    x, y = problem(np.random.default_rng(0), "multiclass", 97, 5, 3)
    whole, halves = (
        Network([5, 20, 20, 3], norm="batch", dropout=0.2, residual=True, dtype=dtype) for _ in "ab"
    )
    settings = {
        "optimizer": optimizer,
        "schedule": "cosine",
        "total_steps": 40,
        "warmup": 20,
        "log_every": 1,
    }
    history = whole.fit(x, y, steps=40, **settings)
    halves.fit(x, y, steps=13, **settings)
    halves.gradients(x, y)
    halves.save(tmp_path / "net.npz")
    halves = Network.load(tmp_path / "net.npz")
    rest = halves.fit(x, y, steps=27)
    assert_same_bits(whole, halves)
    np.testing.assert_array_equal(rest.layers, history.layers[history.layers.step >= 13])


def test_where_the_loop_returns_to_python_changes_nothing(monkeypatch):
    x, y = problem(np.random.default_rng(0), "regression", 300, 5, 2)
    histories = []
    for seconds in 10, 1e-9:
        monkeypatch.setattr("fastnet.training.cost.SLICE_SECONDS", seconds)
        net = Network([5, 9, 2], task="regression", dropout=0.1)
        histories.append(net.fit(x, y, validation=(x, -y), steps=45))
    np.testing.assert_array_equal(histories[0].curves, histories[1].curves)
    np.testing.assert_array_equal(histories[0].layers, histories[1].layers)


def test_mean_and_max_loss_cover_the_steps_between_rows():
    every, sparse = (
        six_row_network().fit(X, Y, steps=25, lr=0.1, log_every=n).curves for n in (1, 10)
    )
    assert list(sparse.step) == [0, 10, 20, 25]
    between = every.loss.groupby((every.step + 9) // 10)
    np.testing.assert_allclose(sparse.mean_loss, between.mean(), rtol=1e-14)
    np.testing.assert_array_equal(sparse.max_loss, between.max())


def test_patience_keeps_the_best_weights():
    x, y = problem(np.random.default_rng(0), "binary", 120, 10, 1)
    train, val = (x[:60], y[:60]), (x[60:], y[60:])
    patient, plain = (Network([10, 64, 1], norm="batch") for _ in "ab")
    history = patient.fit(*train, validation=val, patience=4, eval_every=5)
    validated = history.curves.dropna(subset="val_loss").set_index("step").val_loss
    assert (history.status, history.best_step) == ("stopped", validated.idxmin())
    assert history.steps_done == history.best_step + 4 * 5
    plain.fit(*train, steps=history.best_step)
    assert_same_bits(patient, plain)


def test_a_new_optimizer_starts_afresh():
    switched, fresh = six_row_network(), six_row_network()
    switched.fit(X, Y, steps=10, optimizer="momentum", lr=0.05)
    for target, source in zip(fresh.weights + fresh.biases, switched.weights + switched.biases):
        target[...] = source
    switched.fit(X, Y, steps=10, optimizer="adam")
    fresh.fit(X, Y, steps=10)
    assert_same_bits(switched, fresh)


def test_the_form_of_the_arrays_does_not_matter_and_compiles_nothing():
    x, y = np.array(X), np.array(Y)
    frozen = x.astype(float)
    frozen.flags.writeable = False
    wanted = six_row_network().gradients(X, Y)[1][0]
    compiled = len(loop.train.signatures)
    for form in (
        x.astype("f4"),
        np.asfortranarray(x),
        np.repeat(x, 2, 1)[:, ::2],
        x.astype(">f8"),
        frozen,
    ):
        for labels in y, y.astype(bool), y[:, None] * 1.0, 2 * y - 1, np.array(["no", "yes"])[y]:
            np.testing.assert_array_equal(six_row_network().gradients(form, labels)[1][0], wanted)
    Network([3, 7, 30, 1], activation="sin", norm="layer", dtype="float64").fit(x, y, steps=1)
    assert len(loop.train.signatures) == compiled


def test_a_dataframes_columns_are_matched_by_name():
    frame, net = pd.DataFrame(X, columns=["a", "b", "c"]), six_row_network()
    net.fit(frame, Y)
    net = pickle.loads(pickle.dumps(net))
    shuffled = frame[["c", "a", "b"]].assign(note="text")
    np.testing.assert_array_equal(net.predict_proba(shuffled), net.predict_proba(X))
    with pytest.raises(InputError, match="lacks 'c'"):
        net.predict(frame.rename(columns={"c": "d"}))


def test_labels_survive_pickling():
    labels = np.array(["yes", "no", "maybe"])[[0, 1, 1, 0, 2, 1]]
    net = Network([3, 16, 3])
    net.fit(X, labels, lr=0.01)
    copy = pickle.loads(pickle.dumps(net))
    assert list(copy.predict(X)) == list(labels)
    assert list(copy.classes) == ["maybe", "no", "yes"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Network([3]), "sizes must be"),
        (lambda: Network("784"), "sizes must be"),
        (lambda: Network([3, 4, 1], init="lsuv").to_torch(), "no data yet"),
        (lambda: Network([3, 0, 1]), "sizes must be"),
        (lambda: Network([3, 1], activaton="relu"), "Did you mean 'activation'"),
        (lambda: Network([3, 1], lr=0.1), "lr is a training setting"),
        (lambda: Network([3, 4, 2], task="binary"), "output"),
        (lambda: Network([3, 10**6, 10**6, 1]), "parameters needs"),
        (lambda: Network([3, 1]).fit(X, Y, dropout=0.1), "dropout is a model setting"),
        (lambda: Network([3, 1]).fit(X, Y[:5]), "6 rows and y has 5"),
        (lambda: Network([4, 1]).fit(X, Y), r"network takes \(samples, 4\)"),
        (lambda: Network([3, 1]).fit(X, Y, lr=[0.1, 1]), "lr must be a number"),
        (lambda: Network([3, 1]).fit(X, Y, patience=3), "no validation rows"),
        (lambda: Network([3, 1]).fit(X, Y, validation=X), "validation must be"),
        (lambda: Network([3, 1]).fit(X, Y, steps=10**14, log_every=1), "raise log_every"),
        (lambda: Network([3, 2, 1], norm="batch").fit(X, Y, batch_size=1), "at least 2"),
        (lambda: Network([1, 1]).fit([[np.nan]], [1]), "(?i)nan"),
        (
            lambda: Network([3, 3], task="multiclass").fit(X, [0, 1, 2, 3, 4, 5]),
            "6 labels .* with 3 outputs",
        ),
        (lambda: Network.load("absent.npz"), "no file"),
        (lambda: Network.load(__file__), "not written by Network.save"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_loading_never_unpickles(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    np.savez(tmp_path / "net.npz", fastnet=np.array([Trap()]))
    with pytest.raises(InputError):
        Network.load(tmp_path / "net.npz")
    assert not (tmp_path / "sprung").exists()


def test_mean_loss_weighs_a_short_batch_by_its_rows():
    x, y = problem(np.random.default_rng(0), "regression", 33, 2, 1)
    net = Network([2, 4, 1], task="regression", dtype="float64")
    curves = net.fit(x, y, steps=3, lr=0, log_every=100).curves  # steps 1 to 3: 1, 32 and 1 rows
    losses = (net.predict(x) - y[:, 0]) ** 2
    rows = np.concatenate(batches(33, 32, 3)[1:])
    assert curves.mean_loss.iloc[-1] == pytest.approx(losses[rows].mean(), rel=1e-12)


def test_threads_take_turns_with_one_network():
    x, y = problem(np.random.default_rng(0), "multiclass", 200, 5, 3)
    shared, alone = (Network([5, 32, 32, 3], norm="batch", dropout=0.1) for _ in "ab")
    alone.fit(x, y, steps=40_000)
    with ThreadPoolExecutor() as pool:
        fits = [pool.submit(shared.fit, x, y, steps=20_000) for _ in "ab"]
        while not all(fit.done() for fit in fits):
            assert np.isfinite(shared.gradients(x[:7], y[:7])[0])
    assert sorted(fit.result().steps_done for fit in fits) == [20_000, 40_000]
    assert_same_bits(shared, alone)


def edited(path, edit):
    with np.load(path) as stored:
        arrays = dict(stored)
    description = json.loads(arrays["fastnet"].tobytes())
    edit(description, arrays)
    np.savez(path, **arrays | {"fastnet": np.frombuffer(json.dumps(description).encode(), "u1")})
    return path


@pytest.mark.parametrize(
    "edit",
    [
        lambda _, arrays: arrays.update(weights_1=arrays["weights_1"].T),
        lambda _, arrays: arrays.update(state1_biases_2=np.zeros(2)),
        lambda about, _: about["preparation"]["classes"].append(2),
        lambda about, _: about["preparation"].update(task="regression", classes=None),
        lambda about, _: about["counters"].update(cursor=6),
        lambda about, _: about.update(lsuv_factors=[1.0]),
        lambda about, _: about["activations"][0].update(formula={"steps": [], "outputs": [1, 2]}),
    ],
)
def test_an_edited_file_is_refused(tmp_path, edit):
    net = six_row_network()
    net.fit(X, Y, steps=1)
    net.save(path := tmp_path / "net.npz")
    Network.load(edited(path, lambda *_: None))
    with pytest.raises(InputError, match="damaged"):
        Network.load(edited(path, edit))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x, y: (np.hstack([x, x]), y),
        lambda x, y: (x.astype("f8"), y),
        lambda x, y: (x, y[:-1]),
        lambda x, y: (x, y + 1),
        lambda x, y: (x, y - 1),
        lambda x, y: (x, y * np.nan),
    ],
)
def test_rows_that_do_not_fit_never_reach_a_kernel(monkeypatch, spoil):
    rows = spoil(np.array(X, "f4"), np.array([[0], [1], [2]] * 2, "f4"))
    monkeypatch.setattr(Network, "_rows", lambda *_: Rows(*rows))
    with pytest.raises(ValueError, match="kernels were not called"):
        Network([3, 4, 3]).fit(X, Y)
