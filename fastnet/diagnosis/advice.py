"""The setting to try next, for a run with a known fault. Each takes a row of `symptoms`."""

from typing import Any

from fastnet.plumbing.wording import spell

RECTIFIERS = ("relu", "leaky_relu", "gelu", "silu", "softplus")
LEVEL_INITS = ("lecun", "xavier", "orthogonal")


def rate(run: Any, factor: float) -> str:
    return f"lr {spell(run.lr * factor)}" if run.lr else "an lr above 0"


def better_start(run: Any) -> str | None:
    """The init, gain and biases that suit the activation, unless the run had them."""
    rectifies = run.activation.startswith(RECTIFIERS)
    suitable = ("lsuv", "critical", *(("he_",) if rectifies else LEVEL_INITS))
    changes = [
        *([f"init {'he' if rectifies else 'lecun'}_normal"] * (not run.init.startswith(suitable))),
        *(["gain 1"] * (run.gain != 1)),
        *(["bias_std 0"] * (run.bias_std > 1)),
    ]
    return " with ".join(changes) or None


def for_small_start(run: Any) -> str:
    if "sigmoid" in run.activation:  # no ordinary init makes up for a slope of 1/4
        return "activation relu with init he_normal, or norm batch"
    return better_start(run) or _other_structure(run)


def for_large_start(run: Any) -> str:
    if not run.standardize:
        return " with ".join(filter(None, ["standardize true", better_start(run)]))
    return better_start(run) or _other_structure(run)


def for_dead_start(run: Any) -> str:
    return better_start(run) or f"width {max(16, 4 * run.width)}, or activation leaky_relu"


def for_collapse(run: Any) -> str:
    """For a run whose units died, saturated or faded in training."""
    if run.weight_decay >= 0.1:
        return f"weight_decay {spell(run.weight_decay / 100)}"
    too_large = run.first_loss > 3 * run.constant_train_loss
    return (too_large and better_start(run)) or rate(run, 0.1)


def _other_structure(run: Any) -> str:
    if run.norm == "none":
        return "norm layer, or a smaller depth"
    return "a smaller depth" if run.residual else "residual true, or a smaller depth"
