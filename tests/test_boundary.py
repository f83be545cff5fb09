"""A decision boundary lies where the network's predictions change, in the data's own units."""

import numpy as np
import pandas as pd
import pytest
from figure_checks import check_layout, words
from matplotlib.figure import Figure

import fastnet
from fastnet.figures import decision_boundary


def at(panel, points):
    """The pixels of a panel's image that lie under these points."""
    pixels, (left, right, bottom, top) = panel.images[0].get_array(), panel.images[0].get_extent()
    shares = (np.asarray(points) - (left, bottom)) / (right - left, top - bottom)
    column, row = (shares * pixels.shape[1::-1]).astype(int).T
    return pixels[row, column]


def test_regions_of_a_sweeps_network_are_in_the_tables_units():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"cost_$": random.normal(5e4, 1e4, 200), "age": random.normal(40, 5, 200)})
    y = np.where(x["cost_$"] / 1e4 - x["age"] / 5 > -3, "_high", "low")
    results = fastnet.run_sweep(
        data=x.assign(y=y), target="y", val_fraction=0.2, seeds=1, steps=200, quiet=True
    )
    network = results.network(results.runs["run_id"][0], data=x.assign(y=y))
    check_layout(figure := decision_boundary(network, x, y))
    (panel,) = figure.axes
    assert {"age", "_high", "low"} <= set(words(figure).split())
    (dots,) = panel.collections
    points = pd.DataFrame(np.asarray(dots.get_offsets()), columns=x.columns)
    assert sorted(points["age"]) == sorted(x["age"])
    colours = np.array([line.get_color() for line in panel.get_legend().legend_handles])[:, :3]
    chances = network.predict_proba(points)
    clear = chances.max(axis=1) > 0.7  # further from the boundary than a pixel
    assert clear.mean() > 0.8
    np.testing.assert_allclose(at(panel, points)[clear, :3], colours[chances.argmax(axis=1)][clear])


def test_a_regression_is_shaded_by_its_value():
    network = fastnet.Network([2, 1], init="zeros", task="regression")
    network.weights[0][...] = [1, 10]
    x, ax = np.array([[0, 0], [1, 0.5], [3, 1]]), Figure().subplots()
    assert decision_boundary(network, x, [0, 6, 13], ax) is ax.figure
    np.testing.assert_allclose(at(ax, x), [0, 6, 13], atol=0.02)  # half a pixel is 0.018


@pytest.mark.parametrize(
    ("sizes", "x", "y", "message"),
    [
        ([3, 1], [[1, 2, 3]], [0], "two features"),
        ([3, 1], [[1, 2]], [0], "takes"),
        ([2, 1], [["a", 2]], [0], "two numbers"),
        ([2, 1], [[1, 2]], [0, 1], "one target for each"),
        ([2, 1], [[1, 2]], ["cat"], "'cat' is not among"),
        ([2, 1], [[1, np.nan]], [0], "No row"),
    ],
)
def test_bad_arguments_name_the_remedy(sizes, x, y, message):
    with pytest.raises(fastnet.InputError, match=message):
        decision_boundary(fastnet.Network(sizes), x, y)


def test_an_estimator_is_drawn_as_a_network_is():
    x, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 10, ["no", "yes", "yes", "no"] * 10
    figure = fastnet.figures.decision_boundary(fastnet.MLPClassifier(lr=0.01).fit(x, y), x, y)
    [legend] = figure.legends or [figure.axes[0].get_legend()]
    assert [text.get_text() for text in legend.get_texts()] == ["no", "yes"]
