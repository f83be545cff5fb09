"""The settings that may be at fault in a run that fell short, each with its remedy.

A suspect is far from what usually trains, and the run's symptoms bear that out or cannot clear it.
Each rule looks at one setting, so that several faults are found together.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from fastnet.catalogue.blocks import fixed_scale
from fastnet.diagnosis import signs, usual
from fastnet.diagnosis.changes import Changes, batch_rows, lengthened, reshaped, rounded, widths_of
from fastnet.diagnosis.symptoms import Symptoms
from fastnet.plumbing.wording import counted, spell

FEW_STEPS, SMALL_BATCH, NARROW, HEAVY_MOMENTUM = 300, 8, 4, 0.97
LARGE_EPS = 0.01  # about a sound gradient's entries
ODD_RATE = 8  # times above or below the usual one
TRAVELLED = 0.3  # over its weight norm; in most sound runs, some layer goes further


class Suspect(NamedTuple):
    reason: str  # a sentence, less its full stop
    changes: Changes


def unscaled_data(run: Symptoms) -> Suspect | None:
    """A bare network has no such setting, and says so by None."""
    settings = run.settings
    if settings["standardize"]:
        return None
    inputs = run.input_gain * (widths_of(settings) or [run.n_outputs])[0] ** 0.5
    is_regression = run.metric.endswith("r2")
    targets = run.constant_train_loss**0.5 if is_regression else 1
    if not 1 / 3 < targets < 3:
        seen = f"The targets have a spread of {targets:.2g}"
    elif (inputs < 1 / 5 or inputs > 2) and settings["bias_std"] <= 1:
        seen = f"The inputs have a size of about {spell(rounded(inputs))}"
    elif is_regression and run.first_loss > 3 * (targets**2 + run.first.outputs**2):
        seen = "The targets lie far from 0"
    else:
        return None
    if settings["standardize"] is None:
        return Suspect(f"{seen}: standardize them before you fit", {})
    return Suspect(seen, {"standardize": True})


def odd_init(run: Symptoms) -> Suspect | None:
    settings = run.settings
    init, suitable = settings["init"], usual.init(settings["activation"])
    if not settings["depth"] or init == suitable:
        return None
    if init == "zeros" or (run.are_alike and settings["norm"] == "none" and settings["width"] > 1):
        reason = f"The units of a layer are all alike, as init {spell(init)} made them"
        return Suspect(reason, {"init": suitable})
    if init == "normal" or (init == "small_normal" and not signs.memorises(run)):
        size = "large" if init == "normal" else "small"
        return Suspect(f"Init {init} starts too {size}", {"init": suitable})
    return None


def odd_gain(run: Symptoms) -> Suspect | None:
    settings, gain = run.settings, run.settings["gain"]
    if gain > 1:
        is_odd = gain > 2 or signs.starts_large(run)
    elif gain < 1 and not (settings["residual"] and gain >= 1 / settings["depth"]):
        is_odd = (gain < 1 / 2 or signs.is_faint(run, run.first)) and not signs.starts_large(run)
    else:
        return None
    reason = f"Gain {spell(gain)} multiplies the signal in every layer"
    return Suspect(reason, {"gain": 1.0}) if is_odd else None


def loud_output(run: Symptoms) -> Suspect | None:
    """A quiet one does no harm: a zero readout trains."""
    if (gain := run.settings["output_gain"]) <= 2:
        return None
    reason = f"An output_gain of {spell(gain)} multiplies the first outputs"
    return Suspect(reason, {"output_gain": 1.0})


def large_branches(run: Symptoms) -> Suspect | None:
    settings = run.settings
    if not settings["residual"]:
        return None
    scale = fixed_scale(settings["branch_scale"], settings["depth"])
    if scale is None or scale * settings["depth"] <= (3 if signs.starts_large(run) else 8):
        return None
    if odd_init(run) or odd_gain(run):  # which would make any branch large
        return None
    reason = f"The signal grows with each of its {counted(settings['depth'], 'residual block')}"
    return Suspect(reason, {"branch_scale": usual.BRANCH_SCALE})


def large_biases(run: Symptoms) -> Suspect | None:
    if (spread := run.settings["bias_std"]) <= 1:
        return None
    return Suspect(f"Biases with a spread of {spell(spread)} drown the inputs", {"bias_std": 0.0})


def poor_activation(run: Symptoms) -> Suspect | None:
    settings = run.settings
    if settings["activation"] == "identity" and settings["depth"]:
        return Suspect("Layers of identity make only a linear model", {"activation": "relu"})
    if "sigmoid" not in settings["activation"] or settings["norm"] == "batch":
        return None
    if settings["depth"] <= (2 if usual.is_adaptive(settings) else 1):
        return None
    reason = "Each sigmoid passes on at most a quarter of the gradient"
    return Suspect(reason, {"activation": "elu"})  # which trains from either usual init


def narrow_layer(run: Symptoms) -> Suspect | None:
    widths = widths_of(run.settings)
    if not widths or (narrowest := min(widths)) > max(NARROW, min(run.n_outputs, 16) / 2):
        return None
    wide = max(widths) if max(widths) >= usual.WIDTH / 2 else usual.WIDTH
    widened = tuple(wide if width <= 2 * narrowest + NARROW else width for width in widths)
    reason = f"Layer {widths.index(narrowest) + 1} has only {counted(narrowest, 'unit')}"
    return Suspect(reason, reshaped(run.settings, widened))


def heavy_dropout(run: Symptoms) -> Suspect | None:
    """Each layer adds noise of p / (1 - p) times its signal's square."""
    share = run.settings["dropout"]
    if run.settings["depth"] * share / (1 - share) < 2 or signs.memorises(run):
        return None
    reason = f"Dropout {spell(share)} leaves {1 - share:.0%} of each layer's units"
    return Suspect(reason, {"dropout": 0.0})


def heavy_decay(run: Symptoms) -> Suspect | None:
    decay, optimizer = run.settings["weight_decay"], run.settings["rule"]
    if decay <= optimizer.weight_decay or signs.memorises(run):
        return None
    before, after = run.first.weights, run.last.weights
    if decay < (1 if optimizer.decays_itself else 0.02) and not after < before / 2:
        return None
    reason = f"Under weight_decay {spell(decay)} the weights' norm went from {before:.2g} to "
    return Suspect(f"{reason}{after:.2g}", {"weight_decay": optimizer.weight_decay})


def small_batch(run: Symptoms) -> Suspect | None:
    rows, has_batch_norm = batch_rows(run.settings, run.n_train), run.settings["norm"] == "batch"
    if rows == run.n_train or rows > (SMALL_BATCH if has_batch_norm else SMALL_BATCH / 2):
        return None
    what = "Batch norm takes its statistics" if has_batch_norm else "Each gradient comes"
    return Suspect(f"{what} from only {counted(rows, 'row')}", {"batch_size": usual.BATCH})


def heavy_momentum(name: str, run: Symptoms) -> Suspect | None:
    if (kept := run.settings[name] or 0) < HEAVY_MOMENTUM:
        return None
    reason = f"With {name} {spell(kept)}, a gradient lingers for {1 / (1 - kept):,.0f} steps"
    return Suspect(reason, {name: usual.MOMENTUM})


def short_memory(run: Symptoms) -> Suspect | None:
    """A mean square that forgets sooner than the mean does leaves the steps without a bound."""
    beta1, beta2 = run.settings["beta1"], run.settings["beta2"]
    if beta1 is None or beta2 is None or beta2 >= min(beta1, usual.MOMENTUM) ** 2:
        return None
    reason = f"With beta2 {spell(beta2)}, the steps' scale rests on the last few gradients"
    return Suspect(reason, {"beta2": max(run.settings["rule"].hyperparameters["beta2"], 0.99)})


def large_eps(run: Symptoms) -> Suspect | None:
    if (eps := run.settings["eps"] or 0) < LARGE_EPS:
        return None
    return Suspect(f"An eps of {spell(eps)} outweighs the gradients", {"eps": 1e-8})


def odd_rate_scale(name: str, run: Symptoms) -> Suspect | None:
    """It is sound where it brings its layer's rate nearer to the usual one."""
    scale, relative = run.settings[name], usual.relative_rate(run.settings)
    if 1 / ODD_RATE <= scale <= ODD_RATE or 1 / 3 <= scale * relative <= 3:
        return None
    layer = "first" if name.startswith("input") else "output"
    seen = f"learns at {spell(scale)} times the others' rate" if scale else "is frozen"
    return Suspect(f"The {layer} layer {seen}", {name: 1.0})


def tight_clip(run: Symptoms) -> Suspect | None:
    """An adaptive optimizer undoes clipping, until what is left nears its epsilon."""
    clip, gradient = run.settings["clip"], run.first.gradient
    if clip is None or not clip < min(gradient, 1) / (
        1e4 if usual.is_adaptive(run.settings) else 5
    ):
        return None
    return Suspect(f"Clip {spell(clip)} cuts a gradient of norm {gradient:.2g}", {"clip": None})


def long_warmup(run: Symptoms) -> Suspect | None:
    warmup, steps = run.settings["warmup"], run.last.step
    if warmup <= max(steps / 2, FEW_STEPS):
        return None
    return Suspect(f"The warm-up lasts {counted(warmup, 'step')}", {"warmup": steps // 20})


def early_end_of_schedule(run: Symptoms) -> Suspect | None:
    total = run.settings["total_steps"]
    if total is None or total > run.last.step / 2:
        return None
    return Suspect(f"The rate was 0 from step {total} on", {"total_steps": None})


def short_patience(run: Symptoms) -> Suspect | None:
    patience = run.settings["patience"]
    if run.status != "stopped" or patience > 3 or signs.memorises(run) or signs.is_unstable(run):
        return None
    reason = f"Patience {patience} stopped it at step {run.last.step}"
    evaluations = FEW_STEPS // (run.settings["eval_every"] or FEW_STEPS)
    return Suspect(reason, {"patience": max(usual.PATIENCE, evaluations)})


def few_steps(run: Symptoms) -> Suspect | None:
    steps = signs.steps_made(run)
    if run.status != "completed" or not steps or run.last.step >= FEW_STEPS:
        return None
    if signs.is_past_its_best(run) or signs.rose(run, run.end_loss, signs.WORSE):
        return None
    return Suspect(f"It made only {counted(steps, 'step')}", lengthened(run, 1, usual.STEPS))


def odd_rate(run: Symptoms) -> Suspect | None:
    lr, optimizer = run.settings["lr"], run.settings["optimizer"]
    usual_rate = usual.rate(run.settings)
    if not signs.steps_made(run):
        return None
    if run.settings["rule"].code and run.moved >= TRAVELLED and signs.fits_its_rows(run):
        return None  # what is usual for a user's own rule is only a guess
    is_thrown = signs.is_unstable(run) and not signs.starts_large(run)
    if lr > usual_rate * (2 if is_thrown else ODD_RATE):
        return Suspect(f"Its lr of {spell(lr)} is high for {optimizer}", {"lr": usual_rate})
    has_crept = run.moved < TRAVELLED and not signs.is_faint(run, run.first)  # as any rate would
    is_slow = lr < usual_rate / (ODD_RATE if has_crept else 2.5 * ODD_RATE)
    is_needed = signs.is_steep(run.first) and not usual.is_adaptive(run.settings)
    if is_slow and is_needed:  # but no longer, once what makes it steep is undone
        is_needed = not suspects(run, ("init", "gain", "output_gain", "branch_scale"))
    if is_slow and not (is_needed or signs.is_unstable(run)):
        return Suspect(f"Its lr of {spell(lr)} is low for {optimizer}", {"lr": usual_rate})
    return None


RULES: dict[str, Callable[[Symptoms], Suspect | None]] = {
    "standardize": unscaled_data,
    "init": odd_init,
    "gain": odd_gain,
    "output_gain": loud_output,
    "branch_scale": large_branches,
    "bias_std": large_biases,
    "activation": poor_activation,
    "hidden": narrow_layer,
    "dropout": heavy_dropout,
    "weight_decay": heavy_decay,
    "batch_size": small_batch,
    "momentum": partial(heavy_momentum, "momentum"),
    "beta1": partial(heavy_momentum, "beta1"),
    "beta2": short_memory,
    "eps": large_eps,
    "input_lr_scale": partial(odd_rate_scale, "input_lr_scale"),
    "output_lr_scale": partial(odd_rate_scale, "output_lr_scale"),
    "clip": tight_clip,
    "warmup": long_warmup,
    "total_steps": early_end_of_schedule,
    "patience": short_patience,
    "steps": few_steps,
    "lr": odd_rate,
}


def suspects(run: Symptoms, among: Iterable[str] = RULES) -> list[Suspect]:
    return [found for name in among if name in RULES and (found := RULES[name](run))]
