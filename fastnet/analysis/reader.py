"""A sweep's tables, and the questions that they answer. Nothing is read until it is asked for."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fastnet.analysis import labels, summary
from fastnet.analysis.axes import CONFIGURATION, MAIN, find_axes
from fastnet.analysis.compare import compare
from fastnet.analysis.judging import examined
from fastnet.analysis.neighbours import Standings
from fastnet.analysis.query import rows_where
from fastnet.analysis.theory import predict
from fastnet.diagnosis.advice import Neighbours, Verdict, judge
from fastnet.diagnosis.symptoms import Symptoms
from fastnet.diagnosis.verdicts import find
from fastnet.plumbing.errors import InputError
from fastnet.plumbing.wording import counted, joined, quoted, spell
from fastnet.store.probes import up_to_their_ends
from fastnet.store.read import Source
from fastnet.store.schema import PROBES

FINEST_FIRST = ("n_logged", "descending"), ("eval_every", "ascending"), ("run_id", "ascending")
BATCH_ROWS = 200_000  # of the layers table, that are worked on at once
LONG_TEXT = 100  # characters; a longer setting is joined onto curves and layers as a category


class Reader:
    """The runs `run_ids` of a source, in that order; by default all, each as most finely logged."""

    def __init__(
        self,
        source: Source,
        run_ids: Sequence[str] | None = None,
        records: list[labels.Sweep] | None = None,
    ) -> None:
        self.source = source
        self.conditions: tuple[str, ...] = ()  # what `where` has narrowed these runs by
        self._run_ids = run_ids
        self._whole: Self | None = None
        if records is not None:
            self._records = records

    @cached_property
    def _records(self) -> list[labels.Sweep]:
        return self.source.sweeps() if self._whole is None else self._whole._records

    @property
    def whole(self) -> Self:
        """The results before any narrowing."""
        return self if self._whole is None else self._whole

    @cached_property
    def _stored(self) -> pd.DataFrame:
        table = self.source.read("runs", run_ids=self._run_ids)
        if self._run_ids is not None:
            wanted = pa.array(self._run_ids, pa.string()).unique()
            return table.take(pc.index_in(wanted, table["run_id"]).drop_null()).to_pandas()
        order = [(name, "ascending") for name in ("config_id", "seed", "fold", "corrections")]
        runs = table.sort_by([*order, *FINEST_FIRST])
        return runs.to_pandas().drop_duplicates([name for name, _ in order], ignore_index=True)

    @cached_property
    def _labelled(self) -> pd.DataFrame:
        if self._stored.empty:
            if self._run_ids is not None:
                raise InputError("None of the grid's runs fell to this shard. Load the folder.")
            raise InputError("There are no finished runs to read yet. Run a sweep first.")
        return labels.labelled(self._stored)

    @cached_property
    def sweeps(self) -> dict[str, list[labels.Sweep]]:
        """The records of the sweeps on each data set, the latest data set first."""
        return labels.sweeps_by_dataset(self._labelled, self._records)

    @cached_property
    def rank_by(self) -> dict[str, str]:
        """The column that ranks each data set's runs."""
        return summary.ranking_columns(self._labelled, self.sweeps)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per run. `dataset` names its data and split, and `score` is what ranks it."""
        runs = self._labelled
        score = pd.Series(np.nan, runs.index)
        ranked_by = runs["dataset"].map(self.rank_by)
        for column in set(self.rank_by.values()):
            score = score.mask(ranked_by == column, runs[column])
        return runs.assign(score=score)

    @cached_property
    def axes(self) -> list[str]:
        """The settings that were varied, without those that only follow from others."""
        return find_axes(self._labelled)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row per run and logged step."""
        return self._with_settings(self.read("curves"))

    @cached_property
    def layers(self) -> pd.DataFrame:
        """A row per run, logged step and layer."""
        return self._with_settings(self.read("layers"))

    @cached_property
    def probes(self) -> pd.DataFrame:
        """A row per run, probed step, probe and layer, which is null for the whole network.

        >>> results = fastnet.run_sweep(steps=20, seeds=1, probes="sharpness", quiet=True)
        >>> results.probes.step.tolist()
        [0, 1, 2, 5, 10, 20]
        """
        return self._with_settings(self.read(PROBES))

    def read(
        self, table: str, columns: Sequence[str] | None = None, step: int | None = None
    ) -> pd.DataFrame:
        """These runs' rows of a stored table. Column `run` is the run's position in `runs`.

        Args:
            table: "curves", "layers", "probes" or "starts".
            columns: Only these, and `run`. Left out, all.
            step: Only the rows of this step.

        >>> results = fastnet.run_sweep(depth=[1, 8], init=["he_normal", "zeros"], quiet=True)
        >>> results.read("layers", ["layer", "grad_norm"], step=0).shape
        (66, 3)
        """
        where = None if step is None else pc.field("step") == step
        if table == PROBES:
            runs = pa.Table.from_pandas(self._stored[["run_id", "steps_done"]])
            rows = up_to_their_ends(self.source.probes(), runs)
            rows = rows if where is None else rows.filter(where)
            return (rows.select([*columns, "run"]) if columns else rows).to_pandas()
        return self._rows(table, columns, self._stored["run_id"].tolist(), where)

    def _stored_row(self, run_id: str) -> dict[str, Any]:
        rows = self.source.read("runs", run_ids=[str(run_id)]).to_pylist()
        if not rows:
            raise InputError(f"No run has the id {quoted(run_id)}. Take one from runs.run_id.")
        return rows[0]

    def _rows(
        self,
        table: str,
        columns: Sequence[str] | None,
        run_ids: list[str],
        where: pc.Expression | None = None,
    ) -> pd.DataFrame:
        """Column `run` is the position in `run_ids`."""
        positions = {run_id: position for position, run_id in enumerate(run_ids)}
        pieces = []
        for ids in list(self.source.by_part(run_ids).values()) or [[]]:
            rows = self.source.read(table, columns and ["run_id", *columns], ids, where)
            within = pc.index_in(rows["run_id"], pa.array(ids, pa.string()))
            run = pa.array([positions[run_id] for run_id in ids], pa.int32()).take(within)
            pieces.append(rows.select(columns or rows.column_names).append_column("run", run))
        rows = pa.concat_tables(pieces)
        del pieces
        order = np.argsort(rows["run"].to_numpy(), kind="stable")
        frame = {}
        for name in rows.column_names:  # one at a time, so that the table is never held twice
            frame[name], rows = rows[name].take(order).to_pandas(), rows.drop_columns(name)
        return pd.DataFrame(frame, copy=False)

    def _batches(self, runs: pd.DataFrame) -> list[np.ndarray]:
        """Positions in `runs`: of the runs of whole parts, few enough to read at once."""
        by_part = self.source.by_part(runs["run_id"].tolist()).values()
        ends = np.cumsum(list(map(len, by_part)))
        order = pd.Index(runs["run_id"]).get_indexer([run for ids in by_part for run in ids])
        rows = (runs["n_logged"] * (runs["depth"] + 1)).to_numpy()[order].cumsum()[ends - 1]
        return np.split(order, ends[np.flatnonzero(np.diff(rows // BATCH_ROWS))])

    def _with_settings(self, rows: pd.DataFrame) -> pd.DataFrame:
        runs = self._labelled
        others = (*CONFIGURATION, "dataset", "fold", "log_every", *{"length"}.intersection(runs))
        varying = [name for name in others if runs[name].nunique(dropna=False) > 1]
        settings = runs[list(dict.fromkeys([*MAIN, "seed", *varying]))]
        # A deep network's `hidden` is long, and has a row for each of its many layers.
        texts = (name for name in ("hidden", "activation") if name in settings)
        long = [name for name in texts if settings[name].str.len().max() > LONG_TEXT]
        settings = settings.astype(dict.fromkeys(long, "category")).take(rows.pop("run"))
        return pd.concat([rows, settings.reset_index(drop=True)], axis=1)

    def where(self, condition: str) -> Self:
        """The runs that meet a condition.

        Args:
            condition: Compares columns of `runs` with values, joined by `and`, `or` and `not`.

        >>> results = fastnet.run_sweep(depth=[1, 8], init=["he_normal", "zeros"], quiet=True)
        >>> len(results.where("depth >= 8 and init != zeros"))
        3
        """
        chosen = self.only(self.runs["run_id"][rows_where(self.runs, condition, self.whole.runs)])
        chosen.conditions += (condition,)
        return chosen

    def only(self, run_ids: Iterable[str]) -> Self:
        """Some of the runs, under the labels that they have here.

        Args:
            run_ids: Those to keep. Any that are not among these runs are ignored.

        >>> results = fastnet.run_sweep(depth=[1, 8], init=["he_normal", "zeros"], quiet=True)
        >>> len(results.only(results.summary().best_run_id))
        4
        """
        kept = self._stored["run_id"].isin(run_ids)
        chosen = type(self)(self.source)
        chosen._stored = self._stored[kept].reset_index(drop=True)
        chosen._labelled = self._labelled[kept].reset_index(drop=True)
        chosen.conditions, chosen._whole = self.conditions, self.whole
        if "_verdicts" in vars(self):
            chosen._verdicts = self._verdicts[kept].reset_index(drop=True)
        return chosen

    def by_dataset(self) -> Iterator[Self]:
        """The runs on each data set and split, starting with the one that was swept last.

        >>> for data in "moons", "circles":
        ...     _ = fastnet.run_sweep(data=data, steps=10, out="two", quiet=True)
        >>> [part.runs.dataset[0] for part in fastnet.load("two").by_dataset()]
        ['circles', 'moons']
        """
        runs = self._labelled
        for dataset in self.sweeps:
            alone = len(self.sweeps) == 1
            yield self if alone else self.only(runs["run_id"][runs["dataset"] == dataset])

    def summary(self) -> pd.DataFrame:
        """A row per configuration, best first, with means and 95% intervals over seeds and folds.

        A diverged run counts with the worst score there is. Each data set is ranked on its own.

        >>> results = fastnet.run_sweep(depth=[1, 8], init=["he_normal", "zeros"], quiet=True)
        >>> results.summary().init.tolist()
        ['he_normal', 'he_normal', 'zeros', 'zeros']
        """
        return summary.summarise(self.runs, self.axes, self.rank_by)

    def best(self, over: str | Sequence[str] = "lr") -> pd.DataFrame:
        """The summary, keeping each configuration's best value of some settings.

        Args:
            over: The setting, or several.

        >>> results = fastnet.run_sweep(depth=[1, 2], lr=[1e-7, 1e-3], quiet=True)
        >>> results.best(over="lr").lr.tolist()
        [0.001, 0.001]
        """
        return summary.keep_best(
            self.summary(), self.axes, [over] if isinstance(over, str) else over
        )

    def compare(self, setting: str, baseline: Any = None) -> pd.DataFrame:
        """Each value of a setting against a baseline, on paired seeds, both at their best lr.

        There is a row for each combination of the other settings.

        Args:
            setting: One that these runs vary.
            baseline: One of its values. Left out, the default if that was run, else the first.

        >>> results = fastnet.run_sweep(depth=[1, 8], init=["he_normal", "zeros"], quiet=True)
        >>> results.compare("init").finding[0]
        'init zeros is worse than he_normal: ...'
        """
        return compare(self.runs, self.summary(), self.axes, setting, baseline)

    @cached_property
    def _standings(self) -> dict[str, Standings]:
        """By data set. They cover the whole folder, of which these runs may be one sweep."""
        if self._whole is not None:
            return self._whole._standings
        own = every = self._labelled
        records = self._records
        if self._run_ids is not None and len(self.source.homes) > len(own):
            every, records = Reader(self.source)._labelled, self.source.sweeps()
        found = {}
        for dataset, config_id in own.groupby("dataset")["config_id"].first().items():
            label = every["dataset"][every["config_id"] == config_id].iloc[0]
            runs = every if (alike := every["dataset"] == label).all() else every[alike]
            found[dataset] = Standings(runs, self.rank_by[dataset], records)
        return found

    def _examined(self) -> Iterator[tuple[int, Symptoms, Neighbours]]:
        """Each run's position in `runs`, and what it is judged on."""
        runs = self._labelled
        for dataset, positions in runs.groupby("dataset").indices.items():
            some = runs if len(positions) == len(runs) else runs.iloc[positions]
            found = examined(some, self._standings[dataset], self._batches(some), self._rows)
            yield from ((positions[at], run, neighbours) for at, run, neighbours in found)

    @cached_property
    def _verdicts(self) -> pd.DataFrame:
        found = {at: judge(run, neighbours) for at, run, neighbours in self._examined()}
        table = pd.DataFrame([found[at] for at in range(len(found))], columns=Verdict._fields)
        return pd.concat([self._stored["run_id"], table], axis=1)

    @cached_property
    def verdict_names(self) -> np.ndarray:
        """Each run's verdict alone, which is quicker to find without its advice."""
        if "_verdicts" in vars(self):
            return self._verdicts["verdict"].to_numpy(object)
        found = {at: find(run).verdict for at, run, _ in self._examined()}
        return np.array([found[at] for at in range(len(found))], object)

    def verdicts(self) -> pd.DataFrame:
        """For each run: its `verdict`, the `evidence`, and any `advice`, also as `changes`.

        `run_sweep(**{**row, **changes})` follows the advice, for that run's row of `runs`.

        >>> results = fastnet.run_sweep(depth=[1, 8], init=["he_normal", "zeros"], quiet=True)
        >>> results.where("init == zeros").verdicts().verdict.unique().tolist()
        ['dead']
        """
        return self._verdicts.assign(changes=list(map(dict, self._verdicts["changes"])))

    def theory(self) -> pd.DataFrame:
        """The mean-field prediction for each layer at step 0; null for a run it does not cover.

        >>> results = fastnet.run_sweep(depth=[1, 8], init=["he_normal", "zeros"], quiet=True)
        >>> start = results.layers.query("step == 0").merge(results.theory())
        >>> start[["grad_norm", "predicted_grad_norm"]].shape
        (66, 2)
        """
        first = self.read("layers", ["layer", "bias_grad_norm"], step=0)
        return predict(self._stored, self.read("starts"), first, self._records)

    def __len__(self) -> int:
        return len(self._stored)

    def __repr__(self) -> str:
        if not len(self):
            return "<Results: no runs>"
        n_configurations = self._stored["config_id"].nunique()
        return (
            f"<Results: {counted(len(self), 'run')} of {counted(n_configurations, 'configuration')}"
            f" on {joined(map(spell, self.sweeps))}"
            f"{f'; varying {joined(self.axes)}' if self.axes else ''}>"
        )
