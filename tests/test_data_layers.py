"""How the data package is put together, and that its documentation runs."""

import ast
import doctest
import inspect
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from fastnet import InputError, data
from fastnet.data import dataset
from fastnet.settings.table import DATA

FOLDER = Path(data.__file__).parent
PATHS = {
    ".".join(("fastnet", "data", *path.relative_to(FOLDER).with_suffix("").parts)): path
    for path in FOLDER.rglob("*.py")
}


def imported(path):
    """The package's modules that a file imports anywhere, even inside a function."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    return names & PATHS.keys()


def test_imports_make_no_circle_and_reading_knows_nothing_above_it():
    graph = {module: imported(path) for module, path in PATHS.items()}
    assert "fastnet.data.read.workbook" in graph["fastnet.data.read.files"]
    TopologicalSorter(graph).prepare()
    from_reading = set().union(*(graph[module] for module in graph if ".read." in module))
    assert [module for module in from_reading if ".read." not in module] == []


def test_the_examples_in_the_docstrings_run():
    failed, attempted = doctest.testmod(dataset)
    assert attempted and not failed


def test_load_dataset_takes_and_explains_every_data_setting():
    parameters = inspect.signature(dataset.load_dataset).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    assert defaults == {name: setting.default for name, setting in DATA.items()}
    assert [name for name in DATA if f" {name}: " not in dataset.load_dataset.__doc__] == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "foo"}, "Unknown task 'foo'"),
        ({"folds": 1}, "folds must be a whole number from 2"),
        ({"val_fraction": -0.1}, "val_fraction must be a number of at least 0"),
        ({"split_seed": 0.5}, "split_seed must be a whole number"),
        ({"standardize": "perhaps"}, "standardize must be true or false"),
        ({"encoding": "morse"}, "encoding must be the name of a text encoding"),
        ({"drop": [1.5]}, "drop must be column names"),
        ({"data": None}, "Data must be a built-in name"),
    ],
)
def test_load_dataset_refuses_what_a_sweep_refuses(options, cause):
    with pytest.raises(InputError, match=cause):
        dataset.load_dataset(**{"data": "wine"} | options)


def test_load_dataset_takes_values_as_a_flag_or_a_table_spells_them():
    spelled = dataset.load_dataset("wine", folds="3", standardize="no", val_fraction=float("nan"))
    assert spelled.settings == dataset.load_dataset("wine", folds=3, standardize=False).settings
