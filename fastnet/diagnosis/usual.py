"""Values with which most networks train."""

from fastnet.diagnosis.changes import rounded
from fastnet.diagnosis.symptoms import Settings

STEPS, BATCH, WIDTH, DEPTH, MOMENTUM, PATIENCE = 2000, 32, 32, 3, 0.9, 10
ADAPTIVE_RATE, SIGN_RATE, PLAIN_RATE = 0.002, 0.0005, 0.1
BRANCH_SCALE = "1/depth"  # rectified branches all push one way, so the root of it is too little
RECTIFIERS = ("relu", "leaky_relu", "gelu", "silu", "softplus")


def is_adaptive(settings: Settings) -> bool:
    return settings["rule"].adaptive


def rate(settings: Settings) -> float:
    """Momentum adds up the gradients of 1 / (1 - momentum) steps."""
    if is_adaptive(settings):
        return SIGN_RATE if settings["optimizer"] == "lion" else ADAPTIVE_RATE
    return rounded(PLAIN_RATE * (1 - min(settings["momentum"] or 0, MOMENTUM)))


def relative_rate(settings: Settings) -> float:
    """A run's own, over the usual one."""
    return settings["lr"] / rate(settings)


def init(activation: str) -> str:
    return "he_normal" if activation.startswith(RECTIFIERS) else "lecun_normal"


def suits(init_name: str, activation: str) -> bool:
    families = ("he_",) if activation.startswith(RECTIFIERS) else ("lecun", "xavier", "orthogonal")
    return init_name.startswith((*families, "lsuv", "critical"))
