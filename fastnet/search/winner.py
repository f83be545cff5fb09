"""A sweep's best configuration, trained once more with its validation rows as training rows."""

from collections.abc import Mapping
from statistics import median_high
from typing import Any

from fastnet.analysis.reader import Reader
from fastnet.data.dataset import Dataset, Split
from fastnet.data.treatment import Treatment
from fastnet.diagnosis.verdicts import FAILED
from fastnet.network.network import Network
from fastnet.network.retrain import StoredRun, recovered
from fastnet.plumbing.errors import InputError, warn
from fastnet.plumbing.wording import listed
from fastnet.sweep.run import WORKERS


def _warn_if_it_failed(best: Reader) -> None:
    verdicts = best.verdicts()
    failed = verdicts[verdicts["verdict"].isin(FAILED)]
    if 2 * len(failed) > len(verdicts):
        verdict, evidence = failed[["verdict", "evidence"]].iloc[0]
        warn(f"Even the best configuration did not learn: it is {verdict}. {evidence}")


class Winner:
    def __init__(
        self, results: Reader, given: Mapping[str, Any], dataset: Dataset | None = None
    ) -> None:
        """given: what a folder cannot hold. dataset: the sweep's, if it is still at hand."""
        if len(results.rank_by) > 1:
            raise InputError(
                f"These runs are on several data sets: {listed(results.rank_by)}. "
                "Choose one with a condition on dataset, in where() or --where."
            )
        self.summary = best = results.summary().iloc[0]
        runs = results.runs[results.runs["config_id"] == best["config_id"]]
        if (runs["status"] == "diverged").all():
            raise InputError("Every run diverged, so there is no winner. Try `fastnet cure`.")
        _warn_if_it_failed(Reader(results.source, runs["run_id"].tolist()))
        self.runs, stored = runs, results._stored_row(best["best_run_id"])
        self._run = StoredRun(stored, sweeps := results.source.sweeps())
        self.row, self.dataset = recovered(stored, sweeps, given, dataset)
        best_steps = runs["best_step"][runs["status"] != "diverged"].dropna()
        self.steps = int(median_high(best_steps)) if len(best_steps) else None

    def split(self, bins: int, keeps_test: bool = True) -> Split:
        """All the rows with their right labels, whatever `train_rows` and `label_noise` were."""
        dataset = self.dataset.without_validation(keeps_test)
        return dataset.treated(0, self.row["dtype"], Treatment(bins=bins))

    def trained(self, keeps_test: bool = True, workers: Any = None) -> tuple[Network, Split]:
        split, cores = self.split(self.row["bins"], keeps_test), workers and WORKERS.parse(workers)
        return self._run.trained_on(split, self.steps, self.row["init"], cores), split
