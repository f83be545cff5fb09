"""Users' own activations and inits."""

import math
from functools import partial

import numpy as np
import pytest
from cases import assert_close, problem, twin
from scipy import special

import fastnet
from fastnet import InputError, Network
from fastnet.catalogue.formula import Formula
from fastnet.catalogue.own import own_probe

SMALL = {"data": "moons", "width": 8, "steps": 20, "seeds": 1, "quiet": True}


def mish(z):
    t = np.tanh(np.logaddexp(z, 0))
    return z * t, t + z * (1 - t**2) * special.expit(z)


def hard_tanh(z):
    return np.clip(z, -1, 1), ((z > -1) & (z < 1)).astype(float)


def bent(z):
    return np.sign(z) * ((1 + abs(z)) ** 0.5 - 1), 0.5 / np.sqrt(1 + np.maximum(z, -z))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (mish, lambda z: z * z.exp().log1p().tanh()),
        (hard_tanh, lambda z: z.clamp(-1, 1)),
        (bent, lambda z: z.sign() * ((1 + z.abs()).sqrt() - 1)),
        (lambda z: (special.erf(z), 2 / np.pi**0.5 * np.exp(-(z**2))), lambda z: z.erf()),
    ],
)
def test_an_own_activation_matches_pytorch_and_needs_no_code_to_reload(ours, theirs, tmp_path):
    torch = pytest.importorskip("torch")
    x, y = problem(np.random.default_rng(0), "multiclass", 40, 5, 3)
    Network([5, 20, 20, 3], activation=[ours, "relu"], dtype="float64").save(tmp_path / "net.npz")
    net = Network.load(tmp_path / "net.npz")
    wanted = twin(net, [theirs, "relu"]).gradients("multiclass", x, y)[1]
    assert_close(net.gradients(x, y)[1], wanted, 1e-9)
    assert_close([net.to_torch()(torch.tensor(x)).detach().numpy()], net.forward(x)[0][-1:], 1e-12)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda z: (np.tanh(z), 1.001 - np.tanh(z) ** 2), "wrong slope"),
        (lambda z: np.tanh(z), "value and its slope"),
        (lambda z: (z, 1) if z > 0 else (0, 0), r"np\.where"),
        (lambda z: (math.sin(z), math.cos(z)), "not math"),
        (lambda z: (np.log(z), 1 / z), "not finite"),
        (lambda z: (np.cumsum(z), 1), "cumsum cannot be compiled"),
    ],
)
def test_a_bad_activation_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        fastnet.run_sweep(activation=function, **SMALL)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rng, fan_out, fan_in: rng.normal(size=(fan_in, fan_out)), "gave shape"),
        (lambda rng, fan_out, fan_in: np.random.normal(size=(fan_out, fan_in)), "first argument"),
        (lambda rng, fan_out, fan_in: np.full((fan_out, fan_in), np.nan), "finite"),
        (lambda shape: np.ones(shape), "rng, fan_out"),
    ],
)
def test_a_bad_init_is_refused(function, message, tmp_path):
    with pytest.raises(InputError, match=message):
        fastnet.run_sweep(init=function, out=tmp_path / "out", **SMALL)
    assert not (tmp_path / "out").exists()


def test_an_edit_to_a_helper_is_a_new_run(tmp_path):
    knobs, scales = {"slope": 0.1}, {"output": 1.0}

    def leak():
        return knobs["slope"]

    def leaky(z):
        slope = np.where(z > 0, 1, leak())
        return z * slope, slope

    def scaled(rng, fan_out, fan_in):
        return rng.normal(size=(fan_out, fan_in)) * (scales["output"] if fan_out == 1 else 0.5)

    def sweep(activation=leaky):
        return fastnet.run_sweep(
            activation=activation, init=scaled, out=tmp_path, **SMALL
        ).runs.iloc[0]

    first = sweep()
    assert sweep().run_id == first.run_id
    knobs["slope"] = 0.3
    second = sweep()
    assert first.train_loss != second.train_loss == sweep("leaky_relu(0.3)").train_loss
    scales["output"] = 2.0
    assert sweep().train_loss != second.train_loss

    results = fastnet.load(tmp_path)
    assert len(results.summary()) == 4
    with pytest.raises(InputError, match="init=scaled"):
        results.network(first.run_id)
    with pytest.raises(InputError, match="edited since"):
        results.network(first.run_id, init=scaled)
    scales["output"] = 1.0
    zs, activations = results.network(first.run_id, init=scaled).forward([[1.0, -1.0]])
    np.testing.assert_allclose(activations[0], np.maximum(zs[0], 0.1 * zs[0]), rtol=1e-6)


def test_an_init_may_ask_for_its_layer():
    def numbered(rng, fan_out, fan_in, layer, n_layers=None):
        return np.full((fan_out, fan_in), layer / n_layers)

    assert [w[0, 0] for w in Network([2, 3, 3, 3, 1], init=numbered).weights] == [
        0.25,
        0.5,
        0.75,
        1,
    ]
    assert Network([2, 1], init=partial(numbered, n_layers=8)).weights[0][0, 0] == 1 / 8
    wide = {"parametrization": "mup", "base_width": 2}
    layers = fastnet.run_sweep(init=numbered, **SMALL, **wide).layers.query("step == 0")
    wanted = [4 * 1 / 3, 8 * 2 / 3 / 4**0.5, 8**0.5 / 4]
    assert layers.weight_norm[:3].tolist() == pytest.approx(wanted)


def test_two_functions_with_one_name_stay_apart():
    activations = [lambda z, k=k: (k * z, k) for k in (1.0, 2.0)]
    inits = [
        lambda rng, fan_out, fan_in, k=k: k * rng.normal(size=(fan_out, fan_in)) for k in (1, 3)
    ]
    assert (
        fastnet.run_sweep(activation=activations, init=inits, **SMALL).runs.train_loss.nunique()
        == 4
    )


@pytest.mark.parametrize("hidden_from_the_code", [False, True])
def test_an_edit_that_touches_few_seeds_never_returns_old_results(tmp_path, hidden_from_the_code):
    def sweep(limit, **where):
        (tmp_path / "limit").write_text(str(limit))
        captured = None if hidden_from_the_code else limit

        def clipped(rng, fan_out, fan_in):
            bound = captured or float((tmp_path / "limit").read_text())
            return rng.normal(size=(fan_out, fan_in)).clip(-bound, bound)

        return fastnet.run_sweep(**SMALL | {"seeds": 20, "depth": 1}, init=clipped, **where).runs

    old = sweep(2.3, out=tmp_path / "out")
    new, fresh = sweep(3.0, out=tmp_path / "out"), sweep(3.0)
    assert 0 < (old.train_loss != fresh.train_loss).sum() < 20
    assert list(new.train_loss) == list(fresh.train_loss)


def test_exclude_tells_functions_of_one_name_apart():
    inits = [lambda rng, rows, columns, k=k: k * rng.normal(size=(rows, columns)) for k in (1, 3)]
    exclude = [{"init": inits[0], "depth": 2}]
    assert len(fastnet.run_sweep(init=inits, depth=[1, 2], exclude=exclude, **SMALL).runs) == 3


def test_a_constant_is_not_mistaken_for_a_value_of_the_same_number():
    assert Formula.record(lambda z: np.exp(z) * z) != Formula.record(
        lambda z: (np.exp(z), 1 * z)[1]
    )


@pytest.mark.parametrize(
    "settings", [{}, {"data": "wine", "patience": 2}, {"norm": "batch", "batch_size": 39}]
)
def test_a_stored_runs_init_is_known_by_its_draws_and_not_by_its_code(tmp_path, settings):
    def used(rng, fan_out, fan_in):
        return rng.normal(size=(fan_out, fan_in))

    def compiled_otherwise(rng, fan_out, fan_in):
        return rng.standard_normal((fan_out, fan_in))

    def doubled(rng, fan_out, fan_in):
        return 2 * used(rng, fan_out, fan_in)

    fastnet.run_sweep(**SMALL | settings | {"seeds": 2}, init=used, out=tmp_path)
    results = fastnet.load(tmp_path)
    run_id = results.runs.run_id.iloc[-1]
    one, other = (results.network(run_id, init=init) for init in (used, compiled_otherwise))
    np.testing.assert_equal(one.weights, other.weights)
    for wrong in doubled, "he_normal":
        with pytest.raises(InputError, match="not the init"):
            results.network(run_id, init=wrong)


USERS_MODULE = """
lazy import numpy as np

SCALES = frozendict(all=SCALE)

def init(rng: OnlyForTypeCheckers, fan_out, fan_in):
    return np.sqrt(SCALES["all"]) * rng.normal(size=(fan_out, fan_in))

def rule(p: OnlyForTypeCheckers, g, step):
    return (p - step.lr * g,)

def probe(network: OnlyForTypeCheckers, x, y):
    return np.mean(x) * SCALES["all"]
"""


def users_module(scale):
    exec(USERS_MODULE, names := {"__name__": "theirs", "SCALE": scale})
    return names


def test_lazy_imports_and_unresolved_annotations_give_the_same_runs_twice():
    theirs = users_module(0.5)
    own = {"init": theirs["init"], "optimizer": theirs["rule"], "probes": [theirs["probe"]]}
    first, second = (fastnet.run_sweep(**SMALL, **own).runs.run_id[0] for _ in range(2))
    assert first == second


def test_an_edit_to_a_frozendict_changes_a_probes_code():
    codes = [own_probe(users_module(scale)["probe"]).code for scale in (1, 1, 2)]
    assert codes[0] == codes[1] != codes[2]
