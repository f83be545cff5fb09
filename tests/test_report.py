"""The findings in the terminal, and the page."""

import base64
from html.parser import HTMLParser

import numpy as np
import pytest

import fastnet
from fastnet.figures.cli import main as draw
from fastnet.report.cli import main
from fastnet.report.page import page
from fastnet.report.predictions import best_predictions
from fastnet.report.terminal import ranking


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "sweep"
    inits = ["small_normal", "he_normal", "normal"]
    fastnet.run_sweep(out=out, depth=12, init=inits, optimizer="sgd", steps=300, seeds=2)
    return out


def test_the_ranking_says_which_networks_learned_and_why(folder):
    results = fastnet.load(folder)
    text = ranking(results)
    best = results.runs.query("init == 'he_normal'")["val_balanced_accuracy"].mean()
    linear = results.runs["linear_val_balanced_accuracy"].mean()
    beside = f"a linear model {linear:.3f}, and a constant predictor 0.100."
    assert f"The best scores {best:.3f}, {beside}" in text
    assert text.splitlines()[2].split()[:2] == ["1", "he_normal"]
    for line in (
        "unfinished For he_normal",
        "vanishing  For small_normal",
        "exploding  For normal",
    ):
        assert f"2 {line}: " in text


def test_no_best_is_named_when_every_run_diverged(folder):
    text = ranking(fastnet.load(folder).where("init == normal"))
    assert "Every run diverged" in text and "The best scores" not in text


def test_the_page_stands_alone(folder, capsys):
    assert main([str(folder)]) == 0
    assert "vanishing" in capsys.readouterr().out
    parsed = Parsed((folder / "report.html").read_text("utf-8"))
    links = [a[name] for _, a in parsed.tags for name in ("src", "href") if name in a]
    assert len(links) == 8
    for link in links:
        assert base64.b64decode(link.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")
    results = fastnet.load(folder)
    assert results.source.sweeps()[0]["command"] in parsed.text
    for _, evidence in (
        results.verdicts().query("verdict != 'healthy'").groupby("verdict")["evidence"]
    ):
        assert any(sentence in parsed.text for sentence in evidence)


def test_shards_are_read_as_one_with_out_and_apart_with_a_hint(tmp_path, capsys):
    shards = [str(tmp_path / name) for name in "ab"]
    for depth, shard in enumerate(shards, 1):
        fastnet.run_sweep(out=shard, data="moons", depth=depth, steps=0, seeds=1)
    capsys.readouterr()
    assert main(shards) == 0
    said = capsys.readouterr()
    assert said.out.count("1 configuration on moons") == 2 and "add --out" in said.err
    assert main([*shards, "--out", str(tmp_path / "both.html")]) == 0
    said = capsys.readouterr()
    assert said.out.count("2 configurations on moons") == 1 and not said.err
    assert "2 runs on moons" in (tmp_path / "both.html").read_text("utf-8")
    assert draw([*shards, "--out", str(tmp_path / "both"), "--format", "svg"]) == 0
    drawn = (tmp_path / "both" / "gradient_by_layer.svg").read_text("utf-8")
    assert "depth 1" in drawn and "depth 2" in drawn


def test_a_bad_condition_exits_with_2(folder, tmp_path, capsys):
    assert main([str(folder), "--where", "depth == 5", "--out", str(tmp_path / "r.html")]) == 2
    assert "depth: 12" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_users_text_stays_text(tmp_path):
    name = "<script>alert(1)</script>"
    x = np.random.default_rng(0).normal(size=60)
    path = tmp_path / "a&amp;b.csv"
    path.write_text(f"x,{name}\n" + "".join(f"{v},<b>{v > 0}\n" for v in x))
    results = fastnet.run_sweep(data=path, target=name, steps=0, seeds=1)
    for html in (page(results, name, "svg"), results._repr_html_()):
        parsed = Parsed(html)
        assert not {"script", "b"} & {tag for tag, _ in parsed.tags}
        assert "a&amp;b.csv" in parsed.text


def test_a_failed_write_and_a_page_of_the_users_own_lose_nothing(tmp_path, monkeypatch, capsys):
    def full_disk(_):
        raise OSError("No space left on device")

    fastnet.run_sweep(out=tmp_path, steps=0, seeds=1)
    monkeypatch.setattr("fastnet.report.page._figures", lambda *_: ())
    report = tmp_path / "report.html"
    report.write_text("<title>Mine</title>")
    assert (main([str(tmp_path)]), report.read_text()) == (2, "<title>Mine</title>")
    assert main([str(tmp_path), "--out", str(report)]) == 0
    written = report.read_bytes()
    monkeypatch.setattr("os.fsync", full_disk)
    assert main([str(tmp_path), "--where", "seed == 0"]) == 1
    assert report.read_bytes() == written


def test_the_confusion_matrix_is_that_of_the_best_configurations_validation_rows():
    results = fastnet.run_sweep(data="wine", lr=[1e-6, 0.002], steps=12, seeds=1, quiet=True)
    text, (header, *rows), _ = best_predictions(results, "png")
    counts, best = np.array(rows)[:, 1:].astype(int), results.runs.query("lr == 0.002")
    assert header[1:] == ["0", "1", "2"] and counts.sum(axis=1).tolist() == [59, 71, 48]
    assert np.trace(counts) == round((best.val_accuracy * best.n_val).sum()) < 178
    assert text in page(results, "wine")


def test_a_regression_gets_a_picture_while_its_data_are_at_hand(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 2))
    np.savez(path := tmp_path / "rows.npz", x=x, y=x[:, 0] * x[:, 1])
    results = fastnet.run_sweep(data=path, steps=20, seeds=1, quiet=True)
    assert best_predictions(results, "png").picture.startswith(b"\x89PNG")
    path.unlink()
    assert "cannot be trained again" in best_predictions(results, "png").text
