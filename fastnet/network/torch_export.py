"""A network as a PyTorch module."""

from typing import Any

import numpy as np
import torch
from torch import nn

from fastnet.catalogue.activations import Activation
from fastnet.catalogue.formula import COMPARISONS, Formula
from fastnet.catalogue.norms import EPSILON, Norm
from fastnet.kernels.layout import Parameters
from fastnet.training.stack import Stack

NORM_ARRAYS = {"weight": "gammas", "bias": "betas"}  # PyTorch's names, and those of `Parameters`
NORM_ARRAYS |= {"running_mean": "running_means", "running_var": "running_variances"}


class Residual(nn.Sequential):
    """input + scale * its modules' output. A learned scale is a Parameter."""

    def __init__(self, *modules: nn.Module) -> None:
        super().__init__(*modules)
        self.scale: float | torch.Tensor = 1.0

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input + self.scale * super().forward(input)


class _WithOwnSlope(torch.autograd.Function):
    """Uses the formula's slope: autograd would take NaNs from a `where`'s unused branch."""

    @staticmethod
    def forward(context: Any, z: torch.Tensor, formula: Formula) -> torch.Tensor:
        def apply(name: str, *operands: Any) -> torch.Tensor:
            first, *rest = (torch.as_tensor(x, dtype=z.dtype, device=z.device) for x in operands)
            function = torch.eq if name == "equal" else getattr(torch, name)
            result = function(first != 0 if name == "where" else first, *rest)
            return result.to(z.dtype) if name in COMPARISONS else result

        value, context.slope = formula(z, apply=apply)
        return value + torch.zeros_like(z)

    @staticmethod
    def backward(context: Any, *upstream: torch.Tensor) -> tuple[torch.Tensor, None]:
        return upstream[0] * context.slope, None


class FormulaModule(nn.Module):
    """An activation that torch.nn does not have."""

    def __init__(self, activation: Activation) -> None:
        super().__init__()
        self.name, self.formula = activation.name, activation.formula()

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        return _WithOwnSlope.apply(z, self.formula)

    def extra_repr(self) -> str:
        return self.name


def _filled(module: nn.Module, **arrays: np.ndarray) -> nn.Module:
    for name, array in arrays.items():
        getattr(module, name).data.copy_(torch.from_numpy(array))
    return module


def _norm(norm: Norm, parameters: Parameters, layer: int, dtype: torch.dtype) -> nn.Module:
    arrays = {theirs: getattr(parameters, ours) for theirs, ours in NORM_ARRAYS.items()}
    units = len(parameters.biases[layer])
    module = getattr(nn, str(norm.torch_module))(units, eps=EPSILON, dtype=dtype)
    return _filled(module, **{name: found[layer] for name, found in arrays.items() if found})


def _after_linear(stack: Stack, k: int, dtype: torch.dtype) -> list[nn.Module]:
    """A hidden layer's norm, activation and dropout."""
    layout, dropout = stack.layout, stack.configs[0]["dropout"]
    modules = [] if layout.norm.name == "none" else [_norm(layout.norm, stack.views(0), k, dtype)]
    activation = layout.activations[k]
    if activation.torch_module:
        modules.append(getattr(nn, activation.torch_module)(*activation.arguments))
    else:
        modules.append(FormulaModule(activation))
    return [*modules, nn.Dropout(dropout)] if dropout else modules


def to_torch(stack: Stack) -> nn.Module:
    """Of its first run."""
    layout, parameters = stack.layout, stack.views(0)
    dtype, learned = getattr(torch, layout.dtype.name), iter(parameters.branch_scales)
    modules: list[nn.Module] = []
    after: list[nn.Module] = []  # the last layer's, which a pre-activation block begins with
    for k, (fan_out, fan_in) in enumerate(layout.shapes):
        linear = nn.utils.skip_init(nn.Linear, fan_in, fan_out, dtype=dtype)
        _filled(linear, weight=parameters.weights[k], bias=parameters.biases[k])
        is_hidden = k < len(layout.activations)
        before, after = after, _after_linear(stack, k, dtype) if is_hidden else []
        if not (is_hidden and layout.skips[k]):
            modules += [*before, linear]
            continue
        if layout.joins_zs:
            modules.append(block := Residual(*before, linear))
        else:
            modules += [*before, block := Residual(linear, *after)]
            after = []
        fixed = layout.fixed_scale
        block.scale = nn.Parameter(torch.tensor(next(learned))) if fixed is None else fixed
    return nn.Sequential(*modules).eval()
