"""A PyTorch module comes in with the same outputs, or is refused by name."""

import re

import numpy as np
import pytest

from fastnet import InputError, Network

torch = pytest.importorskip("torch")
nn, Residual = torch.nn, pytest.importorskip("fastnet.network.torch_export").Residual
X = np.random.default_rng(0).normal(size=(40, 6)) * 2 + 1


def stirred(*layers):
    """With weights and running statistics that are not those of a fresh module."""
    torch.manual_seed(0)
    module = nn.Sequential(*layers).double()
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.3 * torch.randn_like(parameter)
        module(torch.tensor(X))
    return module.eval()


def assert_same_outputs(network, module, tolerance=1e-10):
    wanted = module(torch.tensor(X, dtype=next(module.parameters()).dtype)).detach().numpy()
    np.testing.assert_allclose(network.forward(X)[0][-1], wanted, rtol=tolerance, atol=tolerance)


def around(*layers):
    return [nn.Linear(6, 5), *layers, nn.Linear(5, 3)]


class Doubled(nn.ReLU):
    def forward(self, z):
        return 2 * super().forward(z)


TAKEN = {
    "linear": lambda: [nn.Linear(6, 1, bias=False)],
    "no activation": around,
    "slope": lambda: around(nn.LeakyReLU(0.2), nn.Dropout(0.3)),
    "batch norm": lambda: around(nn.BatchNorm1d(5, eps=0.1), nn.ReLU(inplace=True)),
    "bare norm": lambda: around(nn.LayerNorm(5, elementwise_affine=False), nn.Tanh()),
    "rms norm": lambda: around(nn.RMSNorm(5, eps=1e-5), nn.ReLU()),
    "nested": lambda: [nn.Flatten(), nn.Sequential(*around(nn.Sequential(nn.Tanh())))],
    "one relu twice": lambda: around(relu := nn.ReLU(), nn.Linear(5, 5), relu),
    "mixed": lambda: around(nn.Tanh(), nn.Linear(5, 5), nn.ReLU()),
}


@pytest.mark.parametrize("name", TAKEN)
def test_the_outputs_are_the_modules(name):
    module = stirred(*TAKEN[name]())
    assert_same_outputs(Network.from_torch(module), module)
    assert_same_outputs(Network.from_torch(module.float()), module, 1e-5)


@pytest.mark.parametrize(
    ("layers", "text"),
    [
        ([nn.LayerNorm(5, eps=1e-3), nn.ReLU()], "multiplied by 0.1"),
        ([nn.RMSNorm(5, eps=1e-3), nn.ReLU()], "multiplied by 0.1"),
        ([nn.ReLU(), nn.Dropout(0.4), nn.Linear(5, 5), nn.ReLU()], "fit uses 0.2"),
    ],
)
def test_what_would_train_otherwise_is_taken_with_a_warning(layers, text):
    module = stirred(*around(*layers))
    with pytest.warns(UserWarning, match=text):
        assert_same_outputs(Network.from_torch(module), module)


@pytest.mark.parametrize(
    ("last", "task"), [(nn.Softmax(1), "multiclass"), (nn.Sigmoid(), "multilabel")]
)
def test_a_last_softmax_or_sigmoid_gives_the_task_and_images_are_flattened(last, task):
    module = stirred(nn.Flatten(), *around(nn.ReLU()), last)
    network, images = Network.from_torch(module), X.reshape(-1, 2, 3)
    assert network.task == task
    np.testing.assert_allclose(network.predict_proba(images), module(torch.tensor(images)).detach())
    with pytest.raises(InputError, match="not regression"):
        Network.from_torch(module, task="regression")


def test_rms_norms_own_default_eps_is_made_up_for():
    module = stirred(*around(nn.RMSNorm(5), nn.ReLU())).float()
    module[0].weight.data /= 1000
    module[0].bias.data /= 1000  # so that eps matters
    with pytest.warns(UserWarning, match="not 1.19"):
        assert_same_outputs(Network.from_torch(module), module, 1e-5)


@pytest.mark.parametrize("block", [{}, {"block": "pre_activation", "branch_scale": "learned"}])
def test_a_network_comes_back_from_to_torch_and_can_be_saved(tmp_path, block):
    def square(z):
        return z * z / 4, z / 2

    settings = {"norm": "batch", "residual": True, "dropout": 0.1, "dtype": "float64"} | block
    network = Network([6, 6, 4, 4, 1], activation=["sin", square, "relu"], **settings)
    network.fit(X, X[:, 0] > 1, steps=5)
    Network.from_torch(network.to_torch()).save(tmp_path / "back.npz")
    back = Network.load(tmp_path / "back.npz")
    np.testing.assert_array_equal(back.predict_proba(X), network.predict_proba(X))
    assert repr(back.to_torch()) == repr(network.to_torch())


@pytest.mark.parametrize(
    ("layers", "named"),
    [
        (around(nn.PReLU()), "PReLU"),
        (around(Doubled()), "Doubled"),
        (around(nn.GELU("tanh")), "GELU(approximate='tanh')"),
        (around(nn.Softplus(beta=2)), "Softplus(beta=2"),
        (around(nn.ReLU(), nn.BatchNorm1d(5)), "BatchNorm1d"),
        (around(nn.BatchNorm1d(5, track_running_stats=False)), "BatchNorm1d"),
        (around(nn.LayerNorm(5), nn.ReLU(), nn.Linear(5, 5)), "LayerNorm"),
        (around(nn.LayerNorm(5, eps=1e-12)), "LayerNorm"),
        (around(nn.Softmax(1)), "Softmax"),
        (around(Residual(nn.ReLU(), nn.Linear(5, 5), nn.ReLU())), "Residual"),
        (around(Residual(nn.Linear(5, 5), nn.Linear(5, 5))), "Residual"),
        (around(Residual(nn.Linear(5, 5)), nn.Linear(5, 5)), "Residual"),
        (around(Residual(nn.ReLU())), "Residual"),
        (around(nn.Linear(4, 5)), "Linear(in_features=4"),
        ([*around(), nn.ReLU()], "ReLU"),
        ([*around(), nn.Softmax(0)], "Softmax(dim=0)"),
        ([nn.Conv2d(1, 1, 3), *around()], "Conv2d"),
        ([nn.LazyLinear(3)], "LazyLinear"),
        ([], "Sequential"),
    ],
)
def test_anything_else_is_refused_by_name(layers, named):
    with pytest.raises(InputError, match=f"cannot take {re.escape(named)}"):
        Network.from_torch(nn.Sequential(*layers))
