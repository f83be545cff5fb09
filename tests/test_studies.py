"""Each study at its small size, and the known numbers that are cheap to reach at full size."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from threadpoolctl import threadpool_limits

import fastnet
from experiments import (
    STUDIES,
    activation_spread,
    born_dead,
    chain,
    edge_of_chaos,
    edge_of_stability,
    fractal_edge,
    mup,
    rank_collapse,
    scale,
    six_rows,
)
from experiments import __main__ as command
from fastnet import Network
from fastnet.data import downloads


@pytest.fixture(autouse=True)
def no_large_data(monkeypatch):
    for name in downloads.DOWNLOADS:
        monkeypatch.setitem(downloads.DOWNLOADS, name, None)


@pytest.mark.filterwarnings("ignore:With critical sigmoid")
@pytest.mark.parametrize("name", STUDIES)
def test_a_small_study_prints_its_table_and_draws_what_the_manual_shows(name, tmp_path, capsys):
    manual = command.MANUAL.read_text("utf-8")
    assert command.main([name, "--small", "--out", str(tmp_path)]) == 0
    rows = [line.split("|") for line in capsys.readouterr().out.splitlines() if line[:1] == "|"]
    ours = [float(row[3]) for row in rows[2:]]
    assert len(ours) >= 4 and np.isfinite(ours).all()

    tables = sorted((tmp_path / name).glob("*.parquet"))
    assert len(tables) == manual.count(f"](../results/{name}/") > 0
    for table in tables:
        assert len(pd.read_parquet(table)) > 1 and table.with_suffix(".png").exists()
        assert f"](../results/{name}/{table.stem}.png)" in manual
    assert f"<!-- {name} -->" in manual and command.MANUAL.read_text("utf-8") == manual
    if name == "flagship":
        axes = fastnet.load(tmp_path / name / "grid").axes
        assert set(axes) == {"depth", "width", "activation", "init", "lr"}


def test_a_rerun_deletes_only_a_folder_that_the_study_made(tmp_path, capsys):
    command.start_afresh(tmp_path / "scale")
    stale, mine = tmp_path / "scale" / "old.png", tmp_path / "chain" / "notes.txt"
    mine.parent.mkdir()
    stale.touch(), mine.touch()
    assert command.main(["scale", "chain", "--small", "--out", str(tmp_path)]) == 2
    assert "not made by a study" in capsys.readouterr().err
    assert mine.exists() and not stale.exists()
    with pytest.raises(SystemExit, match=r"^2$"):
        command.main(["..", "--out", str(tmp_path)])


def test_a_full_run_into_results_rewrites_its_own_section_of_the_manual(tmp_path, monkeypatch):
    manual = tmp_path / "studies.md"
    rest = "<!-- end -->\nprose\n<!-- scale -->\nkept\n<!-- end -->\n"
    manual.write_text(f"# Studies\n<!-- chain -->\nstale\n{rest}")
    monkeypatch.setattr(command, "ROOT", tmp_path.resolve())
    monkeypatch.setattr(command, "MANUAL", manual)
    monkeypatch.chdir(tmp_path)
    assert command.main(["chain"]) == 0
    text = manual.read_text()
    assert text.startswith("# Studies\n<!-- chain -->\n| Quantity") and text.endswith(rest)
    assert "stale" not in text and "`python -m experiments chain` took" in text


def test_the_example_settings_file_runs():
    results = fastnet.run_sweep(command.ROOT / "experiments" / "depth.toml", steps=1, quiet=True)
    assert len(results) == 144


def test_six_rows_ends_where_correct_backpropagation_does():
    net, curve = six_rows.train("sgd")
    dead = 0.032928858585
    outputs = [0.991050789734, dead, dead, 0.999555490964, 0.996803818227, dead]
    assert net.predict_proba(six_rows.X)[:, 1] == approx(outputs, abs=1e-9)
    assert list(curve["loss"].iloc[[0, -1]]) == approx([0.693198652957, 0.018847509069], abs=1e-9)


def test_share_of_small_starts_that_fail():
    starts = six_rows.random_starts(1000, ["sgd"], ["small_normal"])
    failed, loss = starts["failed"], starts["train_loss"]
    assert 0.055 <= failed.mean() <= 0.115
    assert loss[failed].min() > 0.3 and loss[~failed].max() < 0.05


@pytest.mark.parametrize(("init", "variance"), [("normal", 1000), ("lecun_normal", 1)])
def test_variance_of_z(init, variance):
    assert scale.draw_units(init, 1000)[1].var() == approx(variance, rel=0.15)


def test_sigmoid_slopes():
    slopes = [scale.sigmoid_slope(z) for z in (0, 2, 10)]
    assert slopes == approx([0.25, 0.104993585404, 4.53958077360e-5], rel=1e-9, abs=0)


@pytest.mark.parametrize(("w", "factor"), [(1, 0.25), (8, 2)])
def test_each_link_of_the_chain_multiplies_by_a_quarter_of_w(w, factor):
    gradients = chain.chain_gradients(w)["ours"].to_numpy()
    assert gradients[:-1] / gradients[1:] == approx(factor, abs=1e-12)


SPREADS = {
    ("tanh", "small_normal", 1): {
        1: approx(0.2135, rel=0.02),
        2: approx(0.04764, rel=0.02),
        3: approx(0.01065, rel=0.02),
    },
    ("tanh", "normal", 1): {1: approx(0.9820, abs=0.001)}
    | dict.fromkeys(range(2, 11), approx(0.9817, abs=0.001)),
    ("tanh", "lecun_normal", 1): {1: approx(0.6279, rel=0.01), 10: approx(0.2285, rel=0.03)},
    ("relu", "lecun_normal", 20): {1: approx(0.5838, rel=0.01), 10: approx(0.0258, rel=0.1)},
    ("relu", "he_normal", 20): {1: approx(0.8256, rel=0.01), 10: approx(0.8256, rel=0.1)},
}


@pytest.mark.parametrize(("activation", "init", "draws"), SPREADS)
def test_activation_spread_over_ten_layers(activation, init, draws):
    expected = SPREADS[activation, init, draws]
    assert activation_spread.spreads(activation, init, draws)[list(expected)].to_dict() == expected


def test_predicted_trainable_depths():
    depths = [edge_of_chaos.predicted_depth(variance) for variance in (1, 1.5, 2, 3, 4)]
    assert depths == approx([21.76, 94.75, 151.28, 54.31, 41.88], rel=0.01)


def test_born_dead_shares():
    shares = born_dead.dead_shares(5000).pivot(index="width", columns="layer", values="dead")
    narrow = [2, 3, 4, 5]
    assert list(shares.loc[narrow, 10]) == approx([0.909, 0.631, 0.337, 0.152], abs=0.02)
    assert list(shares.loc[narrow, 9]) == approx([0.879, 0.579, 0.295, 0.128], abs=0.02)
    assert shares.loc[10, 10] <= 0.0035


def test_mup_keeps_the_change_in_the_logits_level():
    assert 0.4 < mup.growth("mup") < 2 < mup.growth("standard")


def test_sharpness_climbs_to_the_edge_of_stability():
    probes = edge_of_stability.sweep(lr=1, steps=2000, probe_every=2000, seeds=1).probes
    assert probes.value[0] / 2 < 0.8 and probes.value[1] / 2 == approx(1, abs=0.05)


def test_orthogonal_layers_keep_the_rank_and_normal_ones_lose_it():
    networks = [("identity", init, "none") for init in ("orthogonal", "lecun_normal")]
    ranks = rank_collapse.sweep(networks, 1).probes.query("layer == 32").value.tolist()
    assert ranks[0] == approx(34.8, abs=0.05) and ranks[1] < 10


def test_box_dimensions_of_a_line_and_of_sierpinskis_triangle():
    i, j = np.indices((65, 65))
    assert fractal_edge.box_dimension(fractal_edge.on_the_edge(i > 20)) == approx(1)
    assert fractal_edge.box_dimension((i & j == 0)[:64, :64]) == approx(np.log2(3))


def unbiased_forward(activation, init, depth, width, rows):
    net = Network([width] * (depth + 1) + [1], activation=activation, init=init)
    for biases in net.biases:
        biases[...] = 0
    return net, net.forward(np.random.default_rng(0).standard_normal((rows, width)))[1][depth - 1]


@pytest.mark.parametrize(
    ("init", "singular_value", "std"),
    [("torch_default", 0.49, 0.047), ("xavier_uniform", 0.77, 0.32)],
)
def test_glorot_and_bengio_2010_at_the_fifth_tanh_layer(init, singular_value, std):
    net, top = unbiased_forward("tanh", init, depth=5, width=1000, rows=300)
    jacobian = (1 - top[0] ** 2)[:, None] * net.weights[4]
    with threadpool_limits(1):  # BLAS threads crawl on a busy machine
        assert np.linalg.svdvals(jacobian).mean() == approx(singular_value, abs=0.03)
    assert top.std() == approx(std, rel=0.05)


def test_saxe_2013_only_orthogonal_layers_keep_every_direction():
    def singular_values(init):
        net = Network([64] * 33, activation="identity", init=init, dtype="float64")
        return np.linalg.svdvals(net.forward(np.eye(64))[0][-1])

    assert singular_values("orthogonal") == approx(1, abs=1e-12)
    normal = singular_values("lecun_normal")
    assert np.median(normal) < 1e-4 and normal.max() > 1


def test_klambauer_2017_selu_normalises_itself():
    _, top = unbiased_forward("selu", "lecun_normal", depth=32, width=256, rows=1000)
    assert top.mean() == approx(0, abs=0.03) and top.var() == approx(1, abs=0.12)
