"""What to try for a run whose settings all look ordinary: remedies that go by its symptoms."""

from collections.abc import Iterator

from fastnet.diagnosis import signs, usual
from fastnet.diagnosis.changes import Changes, differing, lengthened, reshaped, rounded, widths_of
from fastnet.diagnosis.symptoms import Symptoms

VERY_DEEP = 10
SKIPS = {"residual": True, "branch_scale": usual.BRANCH_SCALE}  # for a network too deep without


def _for_the_start(run: Symptoms) -> Iterator[Changes]:
    """Where the signal fades or grows on its way up, or has very far to go."""
    settings, is_large = run.settings, signs.starts_large(run)
    if not is_large and (signs.collapsed(run) or signs.is_unstable(run)):
        return
    is_uneven = is_large or signs.is_faint(run, run.first)
    has_skips = settings["residual"]  # which any usual init makes grow
    if is_uneven and not (has_skips or usual.suits(settings["init"], settings["activation"])):
        yield {"init": usual.init(settings["activation"])}
    if settings["depth"] > VERY_DEEP and not has_skips and len(set(widths_of(settings))) == 1:
        yield SKIPS
    if is_uneven and settings["depth"] and settings["norm"] == "none":
        yield {"norm": "layer"}


def _for_the_course(run: Symptoms, verdict: str) -> Iterator[Changes]:
    settings = run.settings
    lr, usual_rate = settings["lr"], usual.rate(settings)
    is_calm = verdict == "unfinished" or (
        verdict in ("weak", "stalled") and not signs.is_unstable(run)
    )
    if verdict != "unfinished" and signs.memorises(run) and not signs.is_unstable(run):
        if not settings["patience"]:
            yield {"patience": usual.PATIENCE}
        yield {"dropout": 0.2} if settings["depth"] and settings["dropout"] < 0.2 else {}
    if is_calm and not settings["depth"] and verdict == "stalled" and not signs.trails_linear(run):
        yield reshaped(settings, (usual.WIDTH,)) | {"activation": "relu"}
    if is_calm and lr < usual_rate / 2 and verdict != "unfinished":
        yield {"lr": usual_rate}
    if is_calm and run.status == "completed" and (lr <= usual_rate or verdict == "unfinished"):
        yield lengthened(run, 5, usual.STEPS)
    yield {"lr": rounded(min(lr / 5, usual_rate))}


def _for_the_shape(run: Symptoms) -> Iterator[Changes]:
    widths = widths_of(run.settings)
    if widths and min(widths) < usual.WIDTH:
        yield reshaped(run.settings, tuple(max(width, usual.WIDTH) for width in widths))
    if len(widths) > usual.DEPTH:
        yield reshaped(run.settings, widths[: usual.DEPTH])


def remedies(run: Symptoms, verdict: str) -> Iterator[Changes]:
    """The likeliest first."""
    start, course = _for_the_start(run), _for_the_course(run, verdict)
    is_past_start = verdict in ("healthy", "unfinished", "overfit") and not signs.starts_large(run)
    for group in *((course, start) if is_past_start else (start, course)), _for_the_shape(run):
        for changes in group:
            if changes := differing(run.settings, changes):
                yield changes
