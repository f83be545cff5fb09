"""help() and completion teach the product, and their examples run."""

import doctest
import inspect
import pydoc
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import fastnet
from fastnet import figures
from fastnet.catalogue.activations import ACTIVATIONS
from fastnet.catalogue.inits import INITS
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.settings.table import MODEL, SETTINGS, TRAINING

PACKAGE = Path(fastnet.__file__).parent
MODULES = [
    import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>>" in path.read_text("utf-8")
]
EXAMPLES = [
    example
    for module in MODULES
    for example in doctest.DocTestFinder().find(module, extraglobs={"fastnet": fastnet})
    if example.examples
]
CALLS = {
    **{name: getattr(fastnet, name) for name in fastnet.__all__ if name != "InputError"},
    **{
        f"{owner.__name__}.{name}": method
        for owner in (fastnet.Results, fastnet.Network)
        for name, method in inspect.getmembers(owner, callable)
        if not name.startswith("_")
    },
}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_runs(example, tmp_path, monkeypatch):
    if "torch" in example.docstring:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.DocTestRunner(optionflags=flags).run(example).failed == 0


@pytest.mark.parametrize("name", CALLS)
def test_a_call_has_typed_and_documented_arguments_and_an_example(name):
    text = inspect.getdoc(CALLS[name])
    assert ">>>" in text
    for argument in inspect.signature(CALLS[name]).parameters.values():
        if argument.name != "self" and name != "Results":  # which users do not make themselves
            assert argument.annotation is not argument.empty
            assert f"{argument.name}:" in text


def test_every_setting_is_a_keyword():
    def keywords(call):
        return inspect.signature(call).parameters.keys()

    assert keywords(fastnet.run_sweep) >= SETTINGS.keys()
    assert keywords(fastnet.Network.fit) >= TRAINING.keys()
    assert keywords(fastnet.Network) >= MODEL.keys() - {"depth", "width", "hidden"}
    assert fastnet.MLPRegressor().get_params().keys() >= {*MODEL, *TRAINING} - {"depth", "width"}
    assert {"loss_curves", "draw_all", "save_chart"} <= set(dir(figures))


@pytest.mark.parametrize("catalogue", [ACTIVATIONS, INITS, OPTIMIZERS], ids=len)
def test_each_entry_shows_its_equation_and_its_source(catalogue):
    for entry in catalogue.values():
        equation, source = inspect.getdoc(entry).split("\n\n")
        assert {"=", "~"} & set(equation)
        assert source.splitlines()[0] in pydoc.render_doc(entry)
        assert "torch." in source or any(word[:4].isdecimal() for word in source.split())


def test_the_figures_need_no_import_of_their_own():
    script = "import fastnet; assert 'decision_boundary' in dir(fastnet.figures)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
