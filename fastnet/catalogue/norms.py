"""Norms, which come between a hidden layer's z and its activation.

Each has a forward and a backward pass under its name in `kernels/norms.py`.
"""

from dataclasses import dataclass

EPSILON = 1e-5
RUNNING_SHARE = 0.1  # of the way that a running moment moves to the batch's, at each step


@dataclass(frozen=True)
class Norm:
    name: str
    parameters: tuple[str, ...] = ()  # by unit: "gamma" starts at 1, and "beta" at 0
    across_batch: bool = False  # so it needs whole batches, and running moments to predict with
    torch_module: str | None = None  # the class in torch.nn that takes (units, eps=EPSILON)


NORMS = {
    norm.name: norm
    for norm in (
        Norm("none"),
        # gamma (z - mean) / sqrt(variance + EPSILON) + beta, over each unit's samples.
        # Ioffe and Szegedy, 2015.
        Norm("batch", ("gamma", "beta"), across_batch=True, torch_module="BatchNorm1d"),
        # The same over each sample's units. Ba, Kiros and Hinton, 2016.
        Norm("layer", ("gamma", "beta"), torch_module="LayerNorm"),
        # gamma z / sqrt(mean(z^2) + EPSILON), over each sample's units. Zhang and Sennrich, 2019.
        Norm("rms", ("gamma",), torch_module="RMSNorm"),
    )
}
