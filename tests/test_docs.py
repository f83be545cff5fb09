"""The manual's code runs, and its reference tables are those of the code."""

import re
import shlex
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import load_wine

import fastnet
from fastnet.__main__ import main
from fastnet.figures.charts import CHART_KEY
from fastnet.kernels.records import CURVE_VALUES, LAYER_VALUES
from fastnet.settings.table import SETTINGS
from fastnet.sweep.cli import QUICK_START

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def commands(script):
    """fastnet's own commands, but for those that need a cluster."""
    for line in script.replace("\\\n", " ").splitlines():
        for command in re.findall(r"python -m fastnet\.(.*)", line):
            if "--scheduler" not in command:
                yield shlex.split(command.replace("$SLURM_ARRAY_TASK_ID", "1"), comments=True)


def shortened(command):
    """The whole quick start, whole sweeps, their figures and a search have tests of their own."""
    if command == ["sweep"]:
        out = "--out", "results/quickstart"
        return ["sweep", str(QUICK_START), "--steps", "10", *out, "--no-figures"]
    if command[0] == "sweep" and "--data" in command:
        return [*command, "--steps", "100", "--no-figures"]
    return [*command, "--budget", "0.1"] if command[0] == "fit" else command


def run_code_of(page):
    """In the current folder. Returns the names that its Python made."""
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "python":
            if "torch import" in code:
                pytest.importorskip("torch")
            exec(code, names)
        elif language == "toml":
            Path("example.toml").write_text(code)
            assert main(["sweep", "example.toml", "--dry-run"]) == 0
        elif language == "sh":
            for command in commands(code):
                assert main(shortened(command)) == 0, command
    return names


@pytest.mark.filterwarnings("ignore:.*give the target away")
@pytest.mark.parametrize("page", sorted({*PAGES} - {TUTORIAL}), ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wine = load_wine(as_frame=True).frame
    grades = wine.alcohol.rank(pct=True).mul(5).round() + 3  # as the wines' real ones are
    wine.assign(quality=grades).to_csv("wine.csv", index=False)
    wine.rename(columns={"target": "species"}).to_csv("penguins.csv", index=False)
    shutil.copytree(ROOT / "experiments", "experiments")
    if page.name in ("reading.md", "studies.md"):
        fastnet.run_sweep(steps=500, seeds=1, out="results/wine", quiet=True)
    run_code_of(page)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), anchor


def test_the_tutorial_goes_as_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_code_of(TUTORIAL)
    shown = re.findall(r"\]\(tutorial/(.*?)\)", TUTORIAL.read_text("utf-8"))
    assert sorted(shown) == sorted(path.name for path in tmp_path.glob("*.png"))
    assert list(names["results"].summary().score) == pytest.approx([0.95, 0.1], abs=0.02)

    start = names["deep"].layers.query("step == 0").groupby("layer").mean(numeric_only=True)
    assert (start.act_spread[11] / start.act_spread[1]) ** 0.1 == pytest.approx(1 / 3, abs=0.05)
    assert 1e8 < start.grad_norm[17] / start.grad_norm[1] < 1e9
    assert (names["verdict"].verdict, names["verdict"].advice) == ("vanishing", "depth 2")

    cure = names["cure"]
    assert len(cure.changes) == 1
    assert [cure.before, cure.after] == pytest.approx([0.1, 0.95], abs=0.03)
    failing = names["check"].summary().query("score < 0.8")
    assert {*zip(failing.activation, failing.norm)} == {("sigmoid", "none")}


def settings_table():
    lines = ["| Setting | Group | Default | Meaning |", "|---|---|---|---|"]
    for s in SETTINGS.values():
        default = "" if s.default is None else f"`{str(s.default).lower()}`"
        lines.append(f"| `{s.name}` | {s.group} | {default} | {s.help} |")
    return "\n".join(lines)


def test_the_manual_lists_every_setting_and_column():
    is_current = settings_table() in (ROOT / "docs" / "settings.md").read_text("utf-8")
    assert is_current, "Run `python -m tests.test_docs` to rewrite docs/settings.md."
    tables = (ROOT / "docs" / "tables.md").read_text("utf-8")
    assert [name for name in (*CURVE_VALUES, *LAYER_VALUES) if f"`{name}`" not in tables] == []


def test_every_kept_chart_is_redrawn_from_its_parquet(tmp_path, monkeypatch):
    pictures = shutil.ignore_patterns("*.png", "quickstart")
    shutil.copytree(ROOT / "results", tmp_path / "results", ignore=pictures)
    monkeypatch.chdir(tmp_path)
    assert main(["figures"]) == 0
    shown = re.findall(
        r"\]\(\.\./(results/.*?\.png)", (ROOT / "docs" / "studies.md").read_text("utf-8")
    )
    tables = {path: pq.read_schema(Path(path).with_suffix(".parquet")) for path in shown}
    shown = [path for path in shown if CHART_KEY in tables[path].metadata]
    assert len(tables) - len(shown) == 6  # the studies that draw with `plot` and `map`
    assert [path for path in shown if not Path(path).exists()] == []
    assert list(Path("results/flagship/grid/figures").glob("*.png"))
    assert len(pd.read_parquet("results/flagship/grid/runs")) > 500
    assert main(["figures", "results/scale", "--format", "svg"]) == 0
    assert list(Path("results/scale").glob("*.svg"))


if __name__ == "__main__":
    manual = ROOT / "docs" / "settings.md"
    table = re.compile(r"\| Setting \| Group.*?(?=\n\n)", re.DOTALL)
    manual.write_text(table.sub(lambda _: settings_table(), manual.read_text("utf-8")), "utf-8")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        run_code_of(TUTORIAL)
        for picture in Path().glob("*.png"):
            shutil.copy(picture, TUTORIAL.with_suffix(""))
