"""One HTML page that needs no other file and runs no script. Every text in it is escaped."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files

import pandas as pd

from fastnet.analysis.axes import MAIN
from fastnet.analysis.importance import can_be_told, importance, what_matters
from fastnet.analysis.labels import Sweep, spelt
from fastnet.analysis.reader import Reader
from fastnet.figures.colours import VERDICT_COLOURS
from fastnet.plumbing.wording import counted, spell
from fastnet.report.findings import is_plain, outcomes, rank
from fastnet.report.terminal import is_quick_to_diagnose
lazy from fastnet.figures.files import rendered
lazy from fastnet.report.predictions import best_predictions

MOST_RANKED, MOST_FAILURES = 20, 300
MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}


class Html(str):
    """Markup that is ready. Any other string is text."""


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    opening = name + "".join(f' {k.rstrip("_")}="{escape(v)}"' for k, v in attributes.items())
    inner = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{opening}>" if name in ("img", "meta") else f"<{opening}>{inner}</{name}>")


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Html:
    lines = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    head = tag("tr", *(tag("th", name) for name in header))
    return tag("div", tag("table", head, *lines), class_="table")


def _badge(verdict: str) -> Html:
    colour = VERDICT_COLOURS.get(verdict, "#dddddd")
    style = f"background: {colour}; color: black"
    return tag("span", verdict, class_="verdict", style=style)


def _findings(results: Reader, most: int, diagnose: bool = True) -> Iterator[Html]:
    heading, table, notes = rank(results, most)
    yield tag("h3", heading)
    yield _table(table.columns, table.to_numpy())
    yield from (tag("p", note) for note in notes)
    yield tag("h3", "What became of the runs, and why")
    rows = [
        (_badge(verdict), f"{n:,}", tag("div", which, tag("div", example, class_="example")))
        for verdict, n, which, example in outcomes(results, diagnose)
    ]
    yield _table(["verdict", "runs", "which, and an example"], rows)


def _importance(results: Reader) -> Iterator[Html]:
    if can_be_told(results):
        table = importance(results)
        rows = [(r.setting, f"{r.importance:.0%}", f"{r.error:.0%}") for r in table.itertuples()]
        yield tag("h3", "Which settings matter")
        yield _table(["setting", "importance", "standard error"], rows)
        yield tag("p", what_matters(table))


def _failures(results: Reader) -> Iterator[Html]:
    """The evidence for each configuration and verdict, from its first run."""
    settings = results.axes or list(MAIN)
    runs = pd.concat([results.runs[["config_id", *settings]], results.verdicts()], axis=1)
    runs["n"] = runs.groupby(["config_id", "verdict"])["run_id"].transform("size")
    runs["of"] = runs.groupby("config_id")["run_id"].transform("size")
    failed = runs[~is_plain(runs)].drop_duplicates(["config_id", "verdict"])
    if failed.empty:
        return
    shown = failed.sort_values(settings).head(MOST_FAILURES).to_dict("records")
    rows = [
        [
            *(spelt(s, r[s]) for s in settings),
            _badge(r["verdict"]),
            f"{r['n']} of {r['of']}",
            r["evidence"],
        ]
        for r in shown
    ]
    title = (
        f"The evidence on {counted(failed['config_id'].nunique(), 'configuration')} that fell short"
    )
    if len(shown) < len(failed):
        title += f" (the first {len(shown)} rows; verdicts() has them all)"
    table = _table([*settings, "verdict", "runs", "evidence, from one run"], rows)
    yield tag("details", tag("summary", title), table)


def _image(content: bytes, file_format: str, alt: str) -> Html:
    return tag(
        "img", src=f"data:{MEDIA_TYPES[file_format]};base64,{b64encode(content).decode()}", alt=alt
    )


def _predictions(results: Reader, file_format: str) -> Iterator[Html]:
    text, table, picture = best_predictions(results, file_format)
    yield from (tag("h3", "What the best configuration predicts"), tag("p", text))
    if table:
        yield _table(table[0], table[1:])
    if picture:
        yield _image(picture, file_format, "predictions against the truth")


def _figures(results: Reader, file_format: str) -> Iterator[Html]:
    for name, content in rendered(results, file_format):
        yield _image(content, file_format, name.replace("_", " "))


def _commands(sweeps: list[Sweep]) -> Iterator[Html]:
    for sweep in sweeps:
        if sweep["command"]:
            words = re.split("( )", sweep["command"])  # a browser would break a flag at its dashes
            yield tag("pre", *(tag("span", w) if w.startswith("--") else w for w in words))
        else:
            asked = (f"{name}={values!r}" for name, values in sweep["settings"].items())
            yield tag("p", "This sweep needs objects from Python. Its settings were:")
            yield tag("pre", ", ".join(asked))


def page(results: Reader, title: str, file_format: str = "png") -> str:
    """The report: for each data set, its ranking, verdicts, figures and commands."""
    body = [tag("h1", title)]
    body += [tag("p", "Only runs with ", tag("code", text)) for text in results.conditions]
    for part in results.by_dataset():
        ((dataset, sweeps),) = part.sweeps.items()
        body += [tag("h2", f"{counted(len(part), 'run')} on {spell(dataset)}")]
        body += [tag("pre", sweep["data_description"]) for sweep in sweeps[-1:]]
        body += [*_findings(part, MOST_RANKED), *_failures(part), *_importance(part)]
        body += _predictions(part, file_format)
        body += [tag("h3", "Figures"), *_figures(part, file_format)]
        body += [tag("h3", "To repeat it"), *dict.fromkeys(_commands(sweeps))]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(files("fastnet.report").joinpath("page.css").read_text("utf-8"))),
    )
    return "<!doctype html>\n" + tag("html", head, tag("body", *body), lang="en")


def overview(results: Reader) -> str:
    """What a notebook shows for a `Results`."""
    parts = [tag("p", repr(results).strip("<>"))]
    if len(results):
        for part in results.by_dataset():
            parts += _findings(part, 5, is_quick_to_diagnose(results))
    return str(tag("div", *parts))
