"""The changes that a cure may be made of, and what each must earn to be worth making."""

from collections.abc import Iterator
from typing import NamedTuple

from fastnet.diagnosis import signs, usual
from fastnet.diagnosis.changes import (
    SHAPE,
    Changes,
    differing,
    lengthened,
    reshaped,
    rounded,
    widths_of,
)
from fastnet.diagnosis.remedies import SKIPS, remedies
from fastnet.diagnosis.suspects import suspects
from fastnet.diagnosis.symptoms import Settings, Symptoms

# In score: to undo what the diagnosis suspects, to follow its likeliest remedy, to go back to what
# is usual, and to change what was ordinary already
SUSPECT, LIKELY, UNUSUAL, ORDINARY = 0.015, 0.03, 0.04, 0.065
TUNING = 0.1  # to change an ordinary setting as well as another, which is more than a cure
ROOMY = 64  # units
PLAIN = {"gain": 1.0, "bias_std": 0.0, "dropout": 0.0, "norm": "none", "residual": False}
PLAIN |= {"clip": None, "warmup": 0, "total_steps": None, "patience": None, "standardize": True}
PLAIN |= {"output_gain": 1.0, "input_lr_scale": 1.0, "output_lr_scale": 1.0}


class Move(NamedTuple):
    changes: Changes
    price: float


def _to_the_usual(run: Symptoms) -> Iterator[Changes]:
    settings = run.settings
    yield from ({name: value} for name, value in PLAIN.items())
    yield {"weight_decay": min(settings["weight_decay"], settings["rule"].weight_decay)}
    yield from ({name: value} for name, value in settings["rule"].hyperparameters.items())
    if "sigmoid" in settings["activation"]:
        yield {"activation": "relu"}
    if settings["batch_size"] != "full" and int(settings["batch_size"]) < usual.BATCH / 2:
        yield {"batch_size": usual.BATCH}
    if 0 < min(widths_of(settings), default=0) < usual.WIDTH / 2:
        yield _widened(settings, usual.WIDTH)


def _widened(settings: Settings, least: int) -> Changes:
    return reshaped(settings, tuple(max(width, least) for width in widths_of(settings)))


def _adam(settings: Settings) -> Changes:
    """Or what is as good. A user's own rule may itself be the fault."""
    if usual.is_adaptive(settings) and not settings["rule"].code:
        return {"lr": usual.rate(settings)}
    return {"optimizer": "adam", "lr": usual.ADAPTIVE_RATE}


def _other_ways(run: Symptoms) -> Iterator[Changes]:
    settings = run.settings
    yield _adam(settings)
    if run.status == "completed" and not signs.memorises(run):
        yield lengthened(run, 5, usual.STEPS)
    if signs.memorises(run):
        yield {"patience": usual.PATIENCE}
    if not settings["depth"]:
        yield reshaped(settings, (ROOMY,)) | {"activation": "relu"}
        return
    yield {"init": usual.init(settings["activation"])}
    yield from ({"activation": name} for name in ("relu", "elu"))
    yield {"norm": "layer"}
    yield _widened(settings, ROOMY)
    if settings["depth"] > usual.DEPTH:
        yield SKIPS
        yield reshaped(settings, widths_of(settings)[: usual.DEPTH])


def rates(settings: Settings) -> list[Changes]:
    """Around the usual one, but for any that is about the run's own."""
    ladder = (rounded(usual.rate(settings) * factor) for factor in (1, 0.3, 3, 0.07))
    return [{"lr": lr} for lr in ladder if not lr / 1.5 < settings["lr"] < lr * 1.5]


def _is_common(changes: Changes, settings: Settings) -> bool:
    """Whether what these changes take away is found in many a sound network."""
    common = {
        "norm": True,
        "dropout": settings["dropout"] <= 0.2,
        "clip": (settings["clip"] or 1) >= 1,
        "weight_decay": settings["weight_decay"] <= 1e-3,
    }
    return any(map(common.get, changes))


def moves(run: Symptoms, verdict: str, is_users: bool) -> list[Move]:
    """From this run, the cheapest first. is_users: whether it has none of our changes yet."""
    found = [Move(suspect.changes, SUSPECT) for suspect in suspects(run)]
    if verdict != "healthy":
        likeliest, *others = list(remedies(run, verdict)) or [Changes()]
        is_likely = not found and (is_users or verdict not in ("unfinished", "overfit"))
        found.append(Move(likeliest, LIKELY if is_likely else ORDINARY))
        found += [Move(changes, ORDINARY) for changes in others]
    for changes in _to_the_usual(run):
        found.append(Move(changes, ORDINARY if _is_common(changes, run.settings) else UNUSUAL))
    is_rate_odd = not 1 / 3 <= usual.relative_rate(run.settings) <= 3
    found += [Move(c, UNUSUAL if is_rate_odd else ORDINARY) for c in rates(run.settings)]
    found += [Move(changes, ORDINARY) for changes in _other_ways(run)]
    found = [Move(differing(run.settings, move.changes), move.price) for move in found]
    return sorted((move for move in found if move.changes), key=lambda move: move.price)


def fresh_starts(run: Symptoms) -> list[Changes]:
    """Settings that train on most data, with the user's shape and with a usual one."""
    settings = run.settings
    sound = {name: value for changes in _to_the_usual(run) for name, value in changes.items()}
    sound = {name: value for name, value in sound.items() if name not in SHAPE}
    sound = lengthened(run, 1, usual.STEPS) | sound | _adam(settings)
    sound |= {"activation": "relu", "init": "he_normal"}
    reformed = sound | reshaped(settings, (ROOMY,) * usual.DEPTH) | {"activation": "relu"}
    starts = [reformed, reformed | {"patience": usual.PATIENCE}]
    if settings["depth"]:
        is_deep = settings["depth"] > 2 * usual.DEPTH
        starts = [
            sound,
            sound | (SKIPS if is_deep else {"patience": usual.PATIENCE}),
            *starts,
        ]
    return [differing(settings, changes) for changes in starts]
