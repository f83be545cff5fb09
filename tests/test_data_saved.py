"""The record of a preparation, as a saved network brings it back."""

import json

import numpy as np
import pandas as pd
import pytest

from fastnet import InputError
from fastnet.data.dataset import load_dataset
from fastnet.data.preparation import Preparation

RNG = np.random.default_rng(0)
FLATS = pd.DataFrame(
    {
        "area": RNG.normal(60, 9, 30),
        "floor": RNG.integers(9, size=30),
        "town": ["Ayr", "Bath", "Cork"] * 10,
        "rent": RNG.normal(900, 99, 30),
    }
)


def preparation(target):
    return load_dataset(FLATS, target=(target,)).split(0, np.float64).preparation


# the target, the place in the record, what is written there, and the fault that is named
EDITS = [
    ("rent", "encoding.levels", [["ayr", "bath", "cork", "derry"]], "makes 6 inputs, not 5"),
    ("rent", "encoding.levels", [["ayr"]], "makes 3 inputs, not 5"),
    ("rent", "encoding.levels", [["ayr", "bath"], ["cork"]], "do not match the text columns"),
    ("rent", "encoding.levels", [["ayr", "ayr", "cork"]], "levels is not a list of distinct"),
    ("rent", "encoding.levels", ["abc"], "levels is not a list of distinct"),
    ("rent", "encoding.fill", [1.0], "fill is not a list of 2 finite"),
    ("rent", "encoding.offset", [[1.0, 2.0]], "offset is not a list of 2 finite"),
    ("rent", "encoding.scale", [1.0, None], "scale is not a list of 2 finite"),
    ("rent", "encoding.scale", [1.0, -1.0], "a scale is negative"),
    ("rent", "encoding.fences", [[2, 0.0, 1.0, None, None]], "a fence has no column"),
    ("rent", "encoding.fences", [[1, None, 1.0, None, None]], "a fence is not a list of"),
    ("rent", "schema.text_encoding", "morse", "unknown encoding: morse"),
    ("rent", "encoding", None, "is damaged"),
    ("rent", "schema", None, "is damaged"),
    ("rent", "schema.numbers", ["area"], "fill is not a list of 1 finite"),
    ("rent", "schema.texts", ["area"], "lists of columns disagree"),
    ("rent", "schema.offered", ["area", "floor"], "lists of columns disagree"),
    ("rent", "schema.notations", {"area": ["", ";", False]}, "a notation is unknown"),
    ("rent", "n_features", 9, "makes 5 inputs, not 9"),
    ("rent", "n_features", 5.0, "n_features is no count"),
    ("rent", "columns", ["area"], "makes 1 inputs, not 5"),
    ("rent", "n_outputs", 0, "n_outputs is no count"),
    ("rent", "target_offset", [0.0, 0.0], "target_offset is not a list of 1 finite"),
    ("rent", "target_scale", None, "target_scale is not a list of 1 finite"),
    ("rent", "target_scale", [0.0], "target_scale is not positive"),
    ("rent", "classes", ["a", "b"], "a regression has classes"),
    ("rent", "task", "ranking", "the task 'ranking' is unknown"),
    ("town", "classes", ["Ayr", "Bath", "Cork", "Derry"], "not a list of 3 distinct labels"),
    ("town", "classes", ["Ayr", "Ayr", "Cork"], "not a list of 3 distinct labels"),
    ("town", "classes", None, "not a list of 3 distinct labels"),
    ("town", "task", "binary", "n_outputs does not suit task binary"),
    ("town", "target_scale", [1.0] * 3, "classes have a target_scale"),
]


@pytest.mark.parametrize(("target", "place", "value", "fault"), EDITS)
def test_an_edited_record_is_refused(target, place, value, fault):
    record = json.loads(json.dumps(preparation(target).to_json()))
    Preparation.from_json(record)
    section, _, name = place.rpartition(".")
    (record[section] if section else record)[name] = value
    with pytest.raises(InputError, match=fault):
        Preparation.from_json(record)


def test_a_record_of_format_1_still_merges_case_and_keeps_far_out_cells():
    columns = {"numbers": ["age"], "texts": ["gene"], "offered": ["age", "gene"]}
    record = {
        "format": 1,
        "task": "binary",
        "n_features": 3,
        "n_outputs": 1,
        "classes": ["no", "yes"],
        "schema": {**columns, "named": True, "n_columns": 3, "notations": {}},
        "encoding": {"fill": [9.0], "offset": [9.0], "scale": [10.0], "levels": [["aa", "bb"]]},
    }
    rows = pd.DataFrame({"age": [9, 19, 999_999], "gene": ["AA", "aa", "Bb"]})
    x = Preparation.from_json(record).features(rows, np.float64)
    assert x.tolist() == [[0, 1, 0], [1, 1, 0], [99_999, 0, 1]]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("target", "method"),
    [("rent", "predictions"), ("town", "predictions"), ("town", "probabilities")],
)
def test_outputs_that_are_not_finite_predict_nothing(target, method, bad):
    fitted = preparation(target)
    outputs = np.zeros((4, fitted.n_outputs))
    outputs[2, -1] = bad
    with pytest.raises(InputError, match=r"not finite for 1 of 4 rows, first for row 2 .*diverged"):
        getattr(fitted, method)(outputs)
