"""The settings, one entry each. `setting.py` says what an entry's fields mean."""

from dataclasses import replace
from operator import attrgetter

from fastnet.catalogue.activations import ACTIVATIONS
from fastnet.catalogue.blocks import BLOCKS, POST_ACTIVATION
from fastnet.catalogue.inits import INITS
from fastnet.catalogue.norms import NORMS
from fastnet.catalogue.optimizers import OPTIMIZERS
from fastnet.catalogue.probes import PROBES
from fastnet.catalogue.schedules import SCHEDULES
from fastnet.settings import parse
from fastnet.settings.parse import Parser, number, one_of, whole
from fastnet.settings.searching import kept_steps, probe_list
from fastnet.settings.setting import Setting

TASKS = ("binary", "multilabel", "multiclass", "regression")
CRITERIA = ("cross_entropy", "squared_error")
OBJECTIVE = ("criterion", "class_weight")  # losses are comparable only where these agree
METRICS = ("loss", "accuracy", "balanced_accuracy", "auc", "r2")
SOURCES = ("data", "val_data", "test_data")
COLUMN_LISTS = ("target", "drop", "categorical")
# How the sources are read. The data's fingerprint covers all that these change.
READING = (*COLUMN_LISTS, "encoding", "group", "split_by")
RANKINGS = tuple(f"{rows}_{metric}" for rows in ("val", "train") for metric in METRICS)
# The settings that take a user's own function, by the column that tells its versions apart
CODES = {f"{name}_code": name for name in ("activation", "init", "optimizer")}
SOURCE, COLUMNS = "str | PathLike | DataFrame | tuple", "str | int | Sequence[str | int]"


def _group(group: str, *settings: Setting) -> dict[str, Setting]:
    return {setting.name: replace(setting, group=group) for setting in settings}


def by_optimizer(
    name: str, parser: Parser, meaning: str, off: float | str | None = None
) -> Setting:
    """A setting whose default, and whether it has any effect, follow from the optimizers' rules.

    off: a number, or "default" for each built-in optimizer's own.
    """
    having = {
        key: found.defaults[name] for key, found in OPTIMIZERS.items() if name in found.defaults
    }
    users: dict[float, list[str]] = {}
    for optimizer, default in having.items():
        users.setdefault(default, []).append(optimizer)
    defaults = "; ".join(f"{value:g} for {', '.join(names)}" for value, names in users.items())
    text = f"{meaning} Left out, {defaults}."
    lacking = OPTIMIZERS.keys() - having.keys()  # a user's own rule may have any
    applies = (lambda optimizer: optimizer not in lacking) if lacking else None
    setting = Setting(name, float, parser, None, text, applies=applies, follows=("optimizer",))
    return (
        replace(setting, off_by_optimizer=having) if off == "default" else replace(setting, off=off)
    )


def _has_hidden_layers(depth: int) -> bool:
    return depth > 0


def _can_skip(hidden: str, n_features: int) -> bool:
    widths = hidden.split("-")
    return any(map(str.__eq__, (str(n_features), *widths), widths))


# fmt: off
DATA = _group(
    "data",
    Setting("data", str, parse.source, "digits",
            "A file, a folder of IDX files, or one of digits, moons, circles, spirals, wine, "
            "breast_cancer, diabetes, mnist, fashion_mnist.", accepts=SOURCE),
    Setting("target", str, parse.columns, None,
            "Columns to predict, by name or by position from 0.", accepts=COLUMNS),
    Setting("drop", str, parse.columns, None, "Columns to leave out.", accepts=COLUMNS),
    Setting("categorical", str, parse.columns, None,
            "Columns that are categories, taken as typed, whatever they look like.",
            accepts=COLUMNS),
    Setting("encoding", str, parse.encoding, None, "A text file's encoding, such as gbk."),
    Setting("task", str, one_of("task", TASKS), None,
            f"One of {', '.join(TASKS)}. Inferred if left out."),
    Setting("val_fraction", float, number(0, 1), None,
            "Share of rows held out to validate on; 0 trains on all. Left out, data of under "
            "1,000 rows get 5 folds and larger data 0.2."),
    Setting("folds", int, whole(2, 1000), None, "Cross-validate over this many folds."),
    Setting("val_data", str, parse.source, None, "Validation rows from another source.",
            accepts=SOURCE),
    Setting("group", str, parse.column, None,
            "A column whose equal values stay on one side of every split. It is no feature."),
    Setting("split_by", str, parse.column, None,
            "A column of dates or numbers: validation and test rows are the latest. It is no "
            "feature."),
    Setting("split_seed", int, whole(0, 2**32 - 1), 0,
            "Moves the split. A network's seed never does.", off=0),
    Setting("test_fraction", float, number(0, 1), None,
            "Share of rows scored once, at the end. They never rank anything.", off=0),
    Setting("test_data", str, parse.source, None, "Test rows from another source.",
            accepts=SOURCE),
    Setting("standardize", bool, parse.boolean, True,
            "Standardise each column on the training rows; images are divided by their full "
            "scale."),
)
TREATMENT = _group(
    "rows",
    Setting("train_rows", int, whole(1), None,
            "Train on only so many rows. A smaller set lies inside a larger one.", stacked=True),
    Setting("label_noise", float, number(0, 1), 0.0,
            "Share of the training rows that get a wrong class. Other rows stay clean.",
            off=0.0, stacked=True),
    Setting("bins", int, whole(0, 1024), 0,
            "Give each column of numbers up to so many more inputs, one for each of its quantile "
            "bins.", off=0, stacked=True),
)
MODEL = _group(
    "model",
    Setting("depth", int, whole(0, parse.MAX_DEPTH), 2, "Hidden layers; 0 is a linear model.",
            stacked=True),
    Setting("width", int, whole(0, parse.MAX_WIDTH), 64, "Units in each hidden layer.",
            applies=_has_hidden_layers, otherwise=0, stacked=True),
    Setting("hidden", str, parse.widths, None, "Each hidden layer's width, as 64-32-16.",
            follows=("depth", "width"), stacked=True, spell=parse.spell_widths),
    Setting("activation", str, parse.activations, "relu",
            f"One of {', '.join(ACTIVATIONS)}; with an argument as leaky_relu(0.2); per layer as "
            "relu-tanh-relu.",
            applies=_has_hidden_layers, otherwise="identity", stacked=True,
            spell=parse.spell_activations, catalogue=ACTIVATIONS, accepts="str | Callable"),
    Setting("init", str, parse.init, "he_normal", f"One of {', '.join(INITS)}.",
            spell=attrgetter("name"), catalogue=INITS, accepts="str | Callable"),
    Setting("gain", float, number(0), 1.0, "A factor on the first weights.",
            off=1.0, applies=lambda init: init != "zeros"),
    Setting("output_gain", float, number(0), 1.0,
            "A further factor on the output layer's first weights; 0 is a zero readout.",
            off=1.0, applies=lambda init: init != "zeros"),
    Setting("bias_std", float, number(0), 0.0, "The spread of the first biases.", off=0.0),
    Setting("norm", str, one_of("norm", NORMS), "none",
            f"Normalise before each activation: {', '.join(NORMS)}.",
            off="none", applies=_has_hidden_layers, stacked=True),
    Setting("residual", bool, parse.boolean, False,
            "Put a skip round each hidden layer that keeps its width.",
            off=False, applies=_can_skip, stacked=True),
    Setting("block", str, one_of("block", BLOCKS), POST_ACTIVATION,
            "With residual, what the skip joins: post_activation the layers' outputs, and "
            "pre_activation their z's.",
            off=POST_ACTIVATION, applies=lambda residual: residual, stacked=True),
    Setting("branch_scale", str, parse.branch_scale, "1",
            "With residual, a factor on what each block adds: a number, 1/sqrt(depth), 1/depth, or "
            "learned from 0.",
            off="1", applies=lambda residual: residual, stacked=True,
            spell=parse.spell_scale, accepts="float | str"),
    Setting("dropout", float, number(0, 1), 0.0, "Share of activations zeroed in training.",
            off=0.0, applies=_has_hidden_layers),
    Setting("parametrization", str, one_of("parametrization", ("standard", "mup")), "standard",
            "standard, or mup to carry one learning rate across widths.",
            off="standard", applies=_has_hidden_layers, stacked=True),
    Setting("base_width", int, whole(1), 64, "The width at which mup changes nothing.",
            applies=lambda parametrization: parametrization == "mup", stacked=True),
    Setting("criterion", str, one_of("criterion", CRITERIA), "cross_entropy",
            "The loss for classes: cross_entropy, or squared_error against targets of 0 and 1.",
            off="cross_entropy", applies=lambda task: task != "regression", otherwise=None,
            stacked=True, catalogue=CRITERIA),
    Setting("dtype", str, parse.dtype, "float32", "float32 or float64.", stacked=True),
)
TRAINING = _group(
    "training",
    Setting("optimizer", str, parse.optimizer, "adam", f"One of {', '.join(OPTIMIZERS)}.",
            stacked=True, spell=parse.spell_optimizer, catalogue=sorted(OPTIMIZERS),
            accepts="str | Callable"),
    by_optimizer("lr", number(0), "Learning rate."),
    Setting("input_lr_scale", float, number(0), 1.0,
            "A factor on the first hidden layer's rate; 0 freezes it.",
            off=1.0, applies=_has_hidden_layers),
    Setting("output_lr_scale", float, number(0), 1.0,
            "A factor on the output layer's rate; 0 freezes it.", off=1.0),
    by_optimizer("momentum", number(0, 1), "The share of the last step that goes into the next."),
    by_optimizer("beta1", number(0, 1), "The share of the gradients' running mean that is kept.",
                 off="default"),
    by_optimizer("beta2", number(0, 1), "The same of their mean square, or of lion's slower mean.",
                 off="default"),
    by_optimizer("eps", number(1e-30), "Added to the root of that mean square.", off="default"),
    by_optimizer("weight_decay", number(0), "On every parameter.", off=0.0),
    Setting("class_weight", str, one_of("class_weight", ("none", "balanced")), "none",
            "none, or balanced to give every class the same weight in the loss.",
            off="none", stacked=True),
    Setting("clip", float, number(0, above=True), None, "Largest norm of all gradients together."),
    Setting("schedule", str, one_of("schedule", SCHEDULES), "constant",
            f"How the rate falls: {', '.join(SCHEDULES)}.", off="constant"),
    Setting("warmup", int, whole(0), 0, "Steps over which the rate first rises.", off=0),
    Setting("total_steps", int, whole(1), None,
            "The step at which a falling rate reaches 0. Left out, the last.",
            applies=lambda schedule: schedule != "constant"),
    Setting("batch_size", str, parse.batch_size, 32, "Rows in a step, or full.",
            stacked=True, spell=str, accepts="int | str"),
    Setting("steps", int, whole(0), 1000, "Updates to make; 0 only measures the start.",
            stacked=True, null_beside="epochs"),
    Setting("epochs", int, whole(0), None, "Passes over the training rows, in place of steps.",
            stacked=True),
    Setting("patience", int, whole(1), None,
            "Stop after so many evaluations with no lower validation loss, keeping the best "
            "weights.", stacked=True),
)
REPEATS = _group(
    "repeats",
    Setting("seeds", None, whole(1), 3, "How many seeds, counted from 0.", accepts="int"),
    Setting("seed", int, whole(0), None, "The seeds themselves, in place of seeds."),
)
LOGGING = _group(
    "logging",
    Setting("log_every", int, whole(1), None,
            "Steps between rows. Left out, they thin out over time.", stacked=True),
    Setting("eval_every", int, whole(1), None,
            "Steps between validations. Left out, as often as costs under a tenth of the training.",
            stacked=True),
    Setting("rank_by", None, one_of("rank_by", RANKINGS), None,
            "The column that ranks. Left out, R2, balanced accuracy or, for uneven classes, AUC; "
            "on validation rows, if any.", accepts="str"),
)
SEARCH = _group(
    "search",
    Setting("sample", None, whole(1), None,
            "Train so many points of the space, in place of all. A value may then be a range to "
            "draw from: loguniform(1e-4, 1) or uniform(0, 0.5).", accepts="int"),
    Setting("halving", None, whole(2), None,
            "At each of a few rungs, only the best one in so many configurations goes on.",
            accepts="int"),
    Setting("keep_weights", None, kept_steps, None,
            "last, or steps (last may be among them) at which each run's whole state is stored.",
            accepts="int | str | Sequence[int | str]"),
    Setting("probes", None, probe_list, None,
            f"What to measure as the runs train: {', '.join(PROBES)}, or your own "
            "f(network, x, y).",
            accepts="str | Callable | Mapping | Sequence[str | Callable | Mapping]"),
    Setting("probe_every", None, whole(1), None,
            "Steps between probes. Left out, they come at 0, 1, 2, 5, 10, 20, 50 and so on. The "
            "last step always has them.", accepts="int"),
)
# fmt: on

CONFIGURING = TREATMENT | MODEL | TRAINING  # what makes one configuration differ from another
SETTINGS = DATA | CONFIGURING | REPEATS | LOGGING | SEARCH
SWEPT = CONFIGURING | {name: SETTINGS[name] for name in ("log_every", "eval_every")}

for _name, _optimizer in OPTIMIZERS.items():
    for _missing in _optimizer.defaults.keys() - TRAINING.keys():
        raise LookupError(f'{_name} takes {_missing}: add by_optimizer("{_missing}", ...) above.')

# Ways to say the same thing: giving one, as a flag, sets aside the others in a file.
RIVALS = (
    ({"depth", "width"}, {"hidden"}),
    ({"steps"}, {"epochs"}),
    ({"seeds"}, {"seed"}),
    ({"val_fraction"}, {"folds"}, {"val_data"}),
    ({"test_fraction"}, {"test_data"}),
)
