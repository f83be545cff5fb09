"""Every run of a sweep, checked and named before any is trained."""

from typing import Any, NamedTuple

from fastnet.catalogue.inits import Init
from fastnet.data.dataset import Dataset
from fastnet.data.treatment import Treatment
from fastnet.kernels.layout import CopyLayout, copy_layout
from fastnet.plumbing.errors import InputError
from fastnet.settings.config import Config, Meaningless, resolve
from fastnet.settings.corrections import corrections_for
from fastnet.sweep import grid
from fastnet.sweep.blocks import Block, Run
from fastnet.sweep.request import Request
from fastnet.training import identity, initialize


class Accepted(NamedTuple):
    """A point of the grid. Several may come to the same configuration."""

    point: grid.Point
    seeds: list[int]
    config: Config
    config_id: str


class Plan:
    def __init__(self, request: Request, dataset: Dataset) -> None:
        self.dataset, self.rank_by = dataset, request.rank_by
        self.accepted: list[Accepted] = []
        self.run_ids: dict[str, None] = {}  # in the grid's order
        self._families: dict[tuple[Any, ...], list[Block]] = {}
        self._shapes = [dataset.shape(fold) for fold in range(dataset.n_folds)]
        self._checked: set[tuple[Any, ...]] = set()
        self._drawn: dict[tuple[int, ...], str] = {}
        self._data_id = identity.data_id(dataset)
        self._check_ranking(request.rank_by)
        grid.expand(request, self._resolved, dataset.n_folds, self._accept)
        self.families = [family for folds in self._families.values() for family in folds]

    @property
    def configs(self) -> list[Config]:
        return [found.config for found in self.accepted]

    def _check_ranking(self, rank_by: str | None) -> None:
        rows, _, metric = (rank_by or "train_loss").partition("_")
        if rows == "val" and not self._shapes[0].n_val:
            raise InputError(f"rank_by = {rank_by} needs validation rows. Rank by train_{metric}.")
        if metric != "loss" and (metric == "r2") != (self.dataset.task == "regression"):
            raise InputError(f"A {self.dataset.task} task has no {metric}. Rank by {rows}_loss.")

    def _resolved(self, point: grid.Point) -> Config:
        treatment, n_train = Treatment.of(point), min(shape.n_train for shape in self._shapes)
        if (treatment.train_rows or 0) > n_train:
            raise Meaningless(
                f"train_rows = {treatment.train_rows} is more than the {n_train:,} rows that there "
                'are to train on. For all of them, write "none".',
                "train_rows",
            )
        return resolve(point, self.dataset.shape(0, treatment).n_features, self.dataset.task)

    def _layout(self, family: Block) -> CopyLayout:
        return copy_layout(family.config, family.shape.n_features, self.dataset.n_outputs)

    def _check_init(self, family: Block, config: Config) -> None:
        key = id(family), id(config.init), config["bias_std"]
        if key in self._checked:
            return
        self._checked.add(key)
        init = config.init
        if init.code and self._draws(init, family, 0) != initialize.draws_code(
            init, self._layout(family), 0
        ):
            raise InputError(
                f"The init {init.name} gives other weights each time for the same rng, so its runs "
                "could not be repeated. Draw every random number from its first argument."
            )
        initialize.scales(config, self._layout(family))
        initialize.warn_of_critical(config)

    def _draws(self, init: Init, family: Block, seed: int) -> str:
        """What a user's own init draws. Empty for a built-in, whose name says it all."""
        if not init.code:
            return ""
        key = id(family), id(init), seed
        if key not in self._drawn:
            self._drawn[key] = initialize.draws_code(init, self._layout(family), seed)
        return self._drawn[key]

    def _accept(self, point: grid.Point, config: Config, seeds: list[int]) -> str:
        """Returns its id."""
        if config["eval_every"] and not self._shapes[0].n_val:
            config = config.changed(eval_every=None)
        key = config.stack_key
        if key not in self._families:
            dataset, treatment = self.dataset, Treatment.of(config)
            self._families[key] = [
                Block.empty(config, fold, dataset.shape(fold, treatment), dataset.n_outputs)
                for fold in range(dataset.n_folds)
            ]
        families = self._families[key]
        for family in families:
            self._check_init(family, config)
        if all(config["total_steps"] == family.timetable.last for family in families):
            config = config.changed(total_steps=None)
        row = config.as_row()
        corrections = [corrections_for(row | {"n_train": f.shape.n_train}) for f in families]
        # Folds differ in their rows, so a correction may change only some of them.
        of_every_fold = corrections[0] if len(set(corrections)) == 1 else None
        if all(family.timetable.batch == family.shape.n_train for family in families):
            row["batch_size"] = "full"
        own_draws = self._draws(config.init, families[0], 0)
        config_id = identity.config_id(self._data_id + own_draws, row, of_every_fold)
        self.accepted.append(Accepted(point, seeds, config, config_id))
        for seed in seeds:
            for family, corrected in zip(families, corrections):
                own_draws = own_draws and self._draws(config.init, family, seed)
                run_id = identity.run_id(config_id + own_draws, row, seed, family.fold, corrected)
                if run_id not in self.run_ids:
                    self.run_ids[run_id] = None
                    family.runs.append(Run(run_id, config_id, config, seed, corrected))
        return config_id
