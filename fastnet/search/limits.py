"""The largest value of a setting that still trains, by bisection for a whole grid at once."""

import math
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from tqdm import tqdm

from fastnet.analysis.reader import Reader
from fastnet.diagnosis.verdicts import LEARNED
from fastnet.plumbing.errors import InputError, unknown
from fastnet.settings.parse import number
from fastnet.settings.setting import Setting
from fastnet.settings.table import CONFIGURING
from fastnet.sweep.plan import Accepted, Plan
from fastnet.sweep.request import Request, parse_request
from fastnet.sweep.run import Sweep, dataset_for
from fastnet.sweep.trainer import Trainer

PRECISION = Setting("precision", None, number(0), 0.1, "How closely a limit is bracketed.")
NEAR_ZERO = 1e-3  # of the upper end: halving towards 0 never reaches a ratio
BAR = "Bisecting: {n} runs [{elapsed}]"


@dataclass
class _Bisection:
    """Of one configuration. `low` and `high` close in on the limit."""

    origin: Accepted
    low: float
    high: float
    failures: dict[float, str | None] = field(default_factory=dict)  # None where it trains
    config_ids: set[str] = field(default_factory=set)  # one, if the setting changes nothing

    def _trains(self, value: float) -> bool:
        return self.failures[value] is None

    def wanted(self, precision: float) -> list[float]:
        """The values to try next."""
        low, high = self.low, self.high
        if not self.failures:
            return [low, high]
        if self._trains(low) == self._trains(high):
            return []
        if high <= (low * (1 + precision) if low else NEAR_ZERO * max(self.failures)):
            return []
        middle = math.sqrt(low * high) or high / 2
        middle = round(middle) if isinstance(low, int) else float(f"{middle:.4g}")
        return [middle] if low < middle < high else []

    def learn(self, value: float, verdicts: list[str]) -> None:
        failed = Counter(verdict for verdict in verdicts if verdict not in LEARNED)
        trains = 2 * failed.total() < len(verdicts)
        self.failures[value] = None if trains else failed.most_common(1)[0][0]
        if self.low < value < self.high:
            is_like_low = trains == self._trains(self.low)
            self.low, self.high = (value, self.high) if is_like_low else (self.low, value)

    def outcome(self) -> dict[str, Any]:
        if len(self.config_ids) == 1:
            return {"trains": math.nan, "fails": math.nan, "verdict": None, "finding": "no effect"}
        trains, fails, finding = {
            (True, False): (self.low, self.high, "largest that trains"),
            (False, True): (self.high, self.low, "smallest that trains"),
            (True, True): (self.high, math.nan, "both ends train"),
            (False, False): (math.nan, self.low, "both ends fail"),
        }[self._trains(self.low), self._trains(self.high)]
        verdict = self.failures.get(fails)
        return {"trains": trains, "fails": fails, "verdict": verdict, "finding": finding}


def _ends(setting: str, between: Sequence[float]) -> tuple[float, float]:
    if setting not in CONFIGURING:
        raise unknown("setting", setting, CONFIGURING)
    declared = CONFIGURING[setting]
    if declared.column not in (int, float) and setting not in ("batch_size", "branch_scale"):
        raise InputError(f"{setting} is no number, so it has no limit. Sweep it instead.")
    ends = [declared.parse(end) for end in between] if isinstance(between, tuple | list) else []
    if len(ends) != 2 or any(isinstance(end, str) for end in ends) or ends[0] >= ends[1]:
        raise InputError(f"between must be two rising numbers, as (0.001, 100), not {between!r}.")
    return ends[0], ends[1]


def _request_for(request: Request, setting: str, tries: list[tuple[_Bisection, float]]) -> Request:
    points = [(b.origin.point | {setting: value}, b.origin.seeds) for b, value in tries]
    names = {name: None for point, _ in points for name in point}
    first, *others = ({n: [point.get(n)] for n in names} | {"seed": s} for point, s in points)
    return replace(request, axes=first, include=others, exclude=[], sample=None)


def find_limit(
    setting: str,
    between: tuple[float, float],
    *,
    precision: float = 0.1,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    quiet: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """The largest value of one setting that still trains, for each configuration of a grid.

    A value trains if most of its runs are healthy, unfinished, overfit or weak.

    Args:
        setting: A number, such as "lr", "gain" or "depth".
        between: The lowest and the highest value to try.
        precision: Stop when the value that fails is within this share of the one that trains.
        out: A result folder for the runs. Those that it already has are not trained again.
        workers: Threads to train on. Left out, every usable core.
        scheduler: A Dask client, or its scheduler's address.
        quiet: Print only warnings.
        settings: The grid, as for `run_sweep`.

    Returns:
        A row for each configuration: its settings, the value that `trains`, the one just above it
        that `fails`, the `verdict` there, and the `finding`. That says when both ends train or
        both fail, when it is the smaller values that fail, and when the setting has no effect.

    >>> limits = fastnet.find_limit("lr", (0.01, 1000), data="moons", optimizer="sgd", quiet=True)
    >>> limits.finding.tolist(), bool(limits.fails[0] <= 1.1 * limits.trains[0])
    (['largest that trains'], True)
    """
    low, high = _ends(setting, between)
    precision = PRECISION.parse(precision)
    request = parse_request(None, settings)
    if any(setting in axes for axes in (request.axes, *request.include, *request.exclude)):
        raise InputError(f"find_limit chooses {setting} itself. Leave it out of the settings.")
    if request.halving:
        raise InputError("A pruned run neither trains nor fails. Leave halving out of find_limit.")
    request = replace(request, axes=request.axes | {setting: [high]})
    trainer = Trainer(dataset_for(request))
    origins = {found.config_id: found for found in Plan(request, trainer.dataset).accepted}
    bisections = [_Bisection(origin, low, high) for origin in origins.values()]

    hidden = quiet or sys.stderr is None
    with tqdm(bar_format=BAR, disable=hidden) as bar:
        while tries := [(b, value) for b in bisections for value in b.wanted(precision)]:
            sweep = Sweep(_request_for(request, setting, tries), out, workers, trainer=trainer)
            if not bisections[0].failures:
                sweep.announce(quiet=True, file=None)
            results = sweep.train(Reader, scheduler, quiet=True)
            verdicts = results.verdicts()["verdict"].groupby(results.runs["config_id"]).agg(list)
            for (bisection, value), tried in zip(tries, sweep.plan.accepted, strict=True):
                bisection.learn(value, verdicts[tried.config_id])
                bisection.config_ids.add(tried.config_id)
            bar.update(len(results))
    return _table(bisections, setting)


def _table(bisections: list[_Bisection], setting: str) -> pd.DataFrame:
    names = {name: None for b in bisections for name in b.origin.point if name != setting}
    rows: list[Mapping[str, Any]] = [
        {name: b.origin.config[name] for name in names} | b.outcome() for b in bisections
    ]
    return pd.DataFrame(rows)
