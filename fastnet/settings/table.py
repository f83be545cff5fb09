"""The settings."""

from dataclasses import dataclass
from typing import Any

from fastnet.catalogue.activations import ACTIVATIONS
from fastnet.catalogue.inits import INITS
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.plumbing.errors import InputError
from fastnet.settings import parse
from fastnet.settings.parse import Parser, number, one_of, whole

TASKS = ("binary", "multilabel", "multiclass", "regression")
NORMS = ("none", "batch", "layer")
SCHEDULES = ("constant", "linear", "cosine")
METRICS = ("loss", "accuracy", "balanced_accuracy", "auc", "r2")
SOURCES = ("data", "val_data", "test_data")
COLUMN_LISTS = ("target", "drop", "categorical")
# How the sources are read. The data's fingerprint covers all that these change.
READING = (*COLUMN_LISTS, "encoding", "group", "split_by")
RANKINGS = tuple(f"{rows}_{metric}" for rows in ("val", "train") for metric in METRICS)


@dataclass(frozen=True)
class Setting:
    name: str
    group: str  # data, model, training, repeats or logging
    column: type | None  # its type in the `runs` table
    parser: Parser
    default: Any  # None where it is off, or follows from other settings
    help: str
    off: Any = None  # left out of ids at this value, so that a new setting renames no old run

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def parse(self, value: Any) -> Any:
        try:
            return self.parser(value)
        except InputError:
            raise
        except ValueError as allowed:
            raise InputError(f"{self.name} must be {allowed}, not {value!r}.") from None


def _group(group: str, *rows: tuple[Any, ...]) -> dict[str, Setting]:
    return {name: Setting(name, group, *rest) for name, *rest in rows}


# fmt: off
DATA = _group(
    "data",
    ("data", str, parse.source, "digits",
     "A file, a folder of IDX files, or one of digits, moons, circles, spirals, wine, "
     "breast_cancer, diabetes, mnist, fashion_mnist."),
    ("target", str, parse.columns, None, "Columns to predict, by name or by position from 0."),
    ("drop", str, parse.columns, None, "Columns to leave out."),
    ("categorical", str, parse.columns, None,
     "Columns that are categories, taken as typed, whatever they look like."),
    ("encoding", str, parse.encoding, None, "A text file's encoding, such as gbk."),
    ("task", str, one_of("task", TASKS), None, f"One of {', '.join(TASKS)}. Inferred if left out."),
    ("val_fraction", float, number(0, 1), None,
     "Share of rows held out to validate on; 0 trains on all. Left out, data of under 1,000 rows "
     "get 5 folds and larger data 0.2."),
    ("folds", int, whole(2, 1000), None, "Cross-validate over this many folds."),
    ("val_data", str, parse.source, None, "Validation rows from another source."),
    ("group", str, parse.column, None,
     "A column whose equal values stay on one side of every split. It is no feature."),
    ("split_by", str, parse.column, None,
     "A column of dates or numbers: validation and test rows are the latest. It is no feature."),
    ("split_seed", int, whole(0, 2**32 - 1), 0, "Moves the split. A network's seed never does.", 0),
    ("test_fraction", float, number(0, 1), None,
     "Share of rows scored once, at the end. They never rank anything.", 0),
    ("test_data", str, parse.source, None, "Test rows from another source."),
    ("standardize", bool, parse.boolean, True,
     "Standardise each column on the training rows; images are divided by their full scale."),
)
MODEL = _group(
    "model",
    ("depth", int, whole(0, parse.MAX_DEPTH), 2, "Hidden layers; 0 is a linear model."),
    ("width", int, whole(0, parse.MAX_WIDTH), 64, "Units in each hidden layer."),
    ("hidden", str, parse.widths, None, "Each hidden layer's width, as 64-32-16."),
    ("activation", str, parse.activations, "relu",
     f"One of {', '.join(ACTIVATIONS)}; with an argument as leaky_relu(0.2); per layer as "
     "relu-tanh-relu."),
    ("init", str, parse.init, "he_normal", f"One of {', '.join(INITS)}."),
    ("gain", float, number(0), 1.0, "A factor on the first weights.", 1),
    ("bias_std", float, number(0), 0.0, "The spread of the first biases.", 0),
    ("norm", str, one_of("norm", NORMS), "none",
     f"Normalise before each activation: {', '.join(NORMS)}.", "none"),
    ("residual", bool, parse.boolean, False,
     "Add a hidden layer's input to its output, where they are equally wide.", False),
    ("dropout", float, number(0, 1), 0.0, "Share of activations zeroed in training.", 0),
    ("parametrization", str, one_of("parametrization", ("standard", "mup")), "standard",
     "standard, or mup to carry one learning rate across widths.", "standard"),
    ("base_width", int, whole(1), 64, "The width at which mup changes nothing."),
    ("dtype", str, parse.dtype, "float32", "float32 or float64."),
)
TRAINING = _group(
    "training",
    ("optimizer", str, one_of("optimizer", OPTIMIZERS), "adam", f"One of {', '.join(OPTIMIZERS)}."),
    ("lr", float, number(0), None,
     "Learning rate. Left out, 0.001 for adam and adamw, and 0.01 for the others."),
    ("momentum", float, number(0, 1), None, "For momentum and nesterov. Left out, 0.9."),
    ("weight_decay", float, number(0), None,
     "On every parameter. Left out, 0.01 for adamw and 0 for the others.", 0),
    ("clip", float, number(0, above=True), None, "Largest norm of all gradients together."),
    ("schedule", str, one_of("schedule", SCHEDULES), "constant",
     f"How the rate falls: {', '.join(SCHEDULES)}.", "constant"),
    ("warmup", int, whole(0), 0, "Steps over which the rate first rises.", 0),
    ("total_steps", int, whole(1), None,
     "The step at which a falling rate reaches 0. Left out, the last."),
    ("batch_size", str, parse.batch_size, 32, "Rows in a step, or full."),
    ("steps", int, whole(0), 1000, "Updates to make; 0 only measures the start."),
    ("epochs", int, whole(0), None, "Passes over the training rows, in place of steps."),
    ("patience", int, whole(1), None,
     "Stop after so many evaluations with no lower validation loss, keeping the best weights."),
)
REPEATS = _group(
    "repeats",
    ("seeds", None, whole(1), 3, "How many seeds, counted from 0."),
    ("seed", int, whole(0), None, "The seeds themselves, in place of seeds."),
)
LOGGING = _group(
    "logging",
    ("log_every", int, whole(1), None, "Steps between rows. Left out, they thin out over time."),
    ("eval_every", int, whole(1), None,
     "Steps between validations. Left out, as often as costs under a tenth of the training."),
    ("rank_by", None, one_of("rank_by", RANKINGS), None,
     "The column that ranks. Left out, R2, balanced accuracy or, for uneven classes, AUC; on "
     "validation rows, if any."),
)
# fmt: on

SETTINGS = DATA | MODEL | TRAINING | REPEATS | LOGGING
SWEPT = MODEL | TRAINING | {name: SETTINGS[name] for name in ("log_every", "eval_every")}

# Those that the `runs` table may leave null. For any other, NaN is a mistake.
NULLABLE = {
    *(*DATA, *LOGGING, "base_width", "momentum", "clip", "total_steps"),
    *("steps", "epochs", "patience"),
}

# Ways to say the same thing: giving one, as a flag, sets aside the others in a file.
RIVALS = (
    ({"depth", "width"}, {"hidden"}),
    ({"steps"}, {"epochs"}),
    ({"seeds"}, {"seed"}),
    ({"val_fraction"}, {"folds"}, {"val_data"}),
    ({"test_fraction"}, {"test_data"}),
)
