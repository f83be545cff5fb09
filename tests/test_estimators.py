import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, load_wine, make_moons, make_multilabel_classification
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fastnet import InputError, MLPClassifier, MLPRegressor, Network

X, Y = make_moons(300, noise=0.1, random_state=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [MLPClassifier, MLPRegressor])
def test_scikit_learns_own_checks(estimator):
    reason = "weights equal repeated rows at full batch, and to so many digits in float64"
    kinds = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    check_estimator(estimator("64-32"), expected_failed_checks=dict.fromkeys(kinds, reason))
    check_estimator(estimator("64-32", dtype="float64", batch_size="full", lr=0.01, steps=100))


def test_an_estimator_trains_as_a_network_does():
    shape = {"activation": "tanh", "init": "he_normal"}
    training = {"optimizer": "sgd", "lr": 0.1, "steps": 50}
    model = MLPClassifier("8-4", standardize=False, random_state=3, **shape, **training)
    network = Network([2, 8, 4, 1], seed=3, **shape)
    network.fit(X, Y, **training)
    np.testing.assert_array_equal(model.fit(X, Y).predict_proba(X), network.predict_proba(X))


def test_a_grid_search_over_a_pipeline_finds_that_moons_need_a_hidden_layer():
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(lr=0.01))
    labels = np.array(["upper", "lower"])[Y]
    search = GridSearchCV(pipeline, {"mlpclassifier__hidden": ["", (16, 16)]}, cv=3).fit(X, labels)
    assert search.best_params_ == {"mlpclassifier__hidden": (16, 16)}
    assert (search.predict(X) == labels).mean() > 0.97


def test_defaults_match_a_linear_model_on_unscaled_data():
    x, y = load_wine(return_X_y=True)
    linear = cross_val_score(make_pipeline(StandardScaler(), LogisticRegression()), x, y)
    assert cross_val_score(MLPClassifier(), x, y).mean() > linear.mean() - 0.03


def test_the_units_of_targets_do_not_matter():
    y = np.column_stack([np.sin(2 * X[:, 0]), X.prod(axis=1)])
    model = MLPRegressor(dtype="float64")
    plain = model.fit(X, y).predict(X)
    assert model.score(X, y) > 0.98
    scale, shift = np.array([1e9, 1e-9]), np.array([5e9, 0])
    scaled = model.fit(X, y * scale + shift).predict(X)
    np.testing.assert_allclose((scaled - shift) / scale, plain, atol=1e-6)


def test_patience_holds_rows_out_and_stops():
    x, y = load_diabetes(return_X_y=True)
    model = MLPRegressor(patience=5, steps=20_000).fit(x, y)
    assert model.history_.status == "stopped"
    assert model.score(x, y) > LinearRegression().fit(x, y).score(x, y) - 0.1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"optimizer": "sgd", "lr": 1e6}, "diverged at step"),
        ({"hidden": "64x32"}, "hidden must be"),
        ({"activation": "rleu"}, "Did you mean 'relu'"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_divergence_and_bad_settings_are_errors(settings, cause):
    with pytest.raises(InputError, match=cause):
        MLPRegressor(**settings).fit(X, Y)


def test_patience_without_rows_to_watch_is_refused_in_the_estimators_own_terms():
    with pytest.raises(InputError, match=r"val_fraction in \(0, 1\), not None"):
        MLPRegressor(patience=2, val_fraction=None).fit(X, Y)
    with pytest.raises(InputError, match="Raise val_fraction, add rows, or set patience=None"):
        MLPClassifier(patience=3).fit(X[:12], Y[:12])


def test_a_pipeline_with_one_hot_columns_gives_what_dense_ones_do():
    codes = np.digitize(X, np.linspace(-1, 2, 9))
    pipelines = [
        make_pipeline(OneHotEncoder(sparse_output=is_sparse), MLPClassifier(steps=200)).fit(
            codes, Y
        )
        for is_sparse in (True, False)
    ]
    np.testing.assert_array_equal(*(pipeline.predict_proba(codes) for pipeline in pipelines))
    assert pipelines[0].score(codes, Y) > 0.9


def test_a_sparse_matrix_past_the_limit_is_refused_before_it_is_made_dense():
    with pytest.raises(InputError, match="the limit is 1,000,000,000 cells"):
        MLPRegressor().fit(sparse.eye(50_000, format="csr"), np.arange(50_000))


def test_several_labels_for_a_row():
    x, y = make_multilabel_classification(300, n_classes=4, random_state=0)
    model = MLPClassifier().fit(x, y)
    chances = model.predict_proba(x)
    np.testing.assert_array_equal(model.predict(x), chances > 0.5)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(x)), chances)
    assert model.score(x, y) > 0.9 and model.classes_.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("model", "y", "call"),
    [
        (MLPRegressor(), X[:, 0] * X[:, 1], "predict"),
        (MLPClassifier(), Y, "predict_proba"),
        (MLPClassifier(class_weight="balanced"), Y + (X[:, 0] > 1), "predict_proba"),
        (MLPClassifier(class_weight={0: 3}), Y, "predict_proba"),
        (MLPClassifier(class_weight=frozendict({0: 3})), Y, "predict_proba"),
    ],
)
def test_weights_equal_repeated_rows(model, y, call):
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    model.set_params(dtype="float64", batch_size="full", steps=100, lr=0.01)
    weighted = getattr(model.fit(X, y, sample_weight=counts), call)(X)
    repeated = getattr(model.fit(X.repeat(counts, axis=0), y.repeat(counts)), call)(X)
    np.testing.assert_allclose(weighted, repeated, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize(
    ("estimator", "extra"), [(MLPClassifier, {"classes": [0, 1]}), (MLPRegressor, {})]
)
def test_passes_of_partial_fit_add_up_to_a_fit(estimator, extra):
    whole, in_parts = estimator(epochs=12).fit(X, Y), estimator()
    for _ in range(12):
        in_parts.partial_fit(X, Y, **extra)
    np.testing.assert_array_equal(in_parts.network_.weights[0], whole.network_.weights[0])
    np.testing.assert_allclose(in_parts.loss_curve_, whole.loss_curve_, rtol=1e-6)


def test_partial_fit_learns_a_class_and_a_column_that_come_late():
    x, y = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]]), np.array(["a", "b", "c", "c"])
    model = MLPClassifier(lr=0.01).partial_fit(x[:2], y[:2], classes=["a", "b", "c"])
    for _ in range(60):
        model.partial_fit(x, y)
    assert model.predict(x).tolist() == y.tolist()
    with pytest.raises(InputError, match="not among the classes"):
        model.partial_fit(x[:1], ["d"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_loss_curve_has_each_epochs_mean_over_its_rows():
    model = MLPClassifier(lr=0, epochs=7, batch_size=64, dtype="float64").fit(X, Y)
    loss = -model.predict_log_proba(X)[np.arange(len(X)), Y].mean()
    np.testing.assert_allclose(model.loss_curve_, [loss] * 7, rtol=1e-12)
    assert model.n_iter_ == 7


def test_scikit_learns_names_get_ours():
    with pytest.raises(TypeError, match=r"In its place, use hidden\."):
        MLPClassifier(hidden_layer_sizes=(8,))
    with pytest.raises(InputError, match="In its place, use epochs"):
        MLPRegressor().set_params(max_iter=5)


def test_partial_fit_does_not_spread_one_target_over_two():
    x = np.arange(8.0).reshape(4, 2)
    with pytest.raises(InputError, match="y has 1 column, but the first fit had 2"):
        MLPRegressor().partial_fit(x, x).partial_fit(x, x[:, 0])


def test_scikit_learns_activation_and_loss_are_pointed_to_ours():
    with pytest.raises(ValueError, match=r"logistic is scikit-learn's name.*sigmoid"):
        MLPClassifier(activation="logistic").fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match=r"loss is scikit-learn's name.*squared error"):
        MLPRegressor().set_params(loss="poisson")
