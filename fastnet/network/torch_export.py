"""A network as a PyTorch module."""

from typing import Any

import numpy as np
import torch
from torch import nn

from fastnet.catalogue.activations import Activation
from fastnet.catalogue.formula import COMPARISONS, Formula
from fastnet.kernels.records import BATCH_NORM
from fastnet.network.layout import Layout, Parameters


class Residual(nn.Sequential):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input + super().forward(input)


class _WithOwnSlope(torch.autograd.Function):
    """Uses the formula's slope: autograd would take NaNs from a `where`'s unused branch."""

    @staticmethod
    def forward(context: Any, z: torch.Tensor, formula: Formula) -> torch.Tensor:
        def apply(name: str, *operands: Any) -> torch.Tensor:
            first, *rest = (torch.as_tensor(x, dtype=z.dtype, device=z.device) for x in operands)
            function = torch.eq if name == "equal" else getattr(torch, name)
            result = function(first != 0 if name == "where" else first, *rest)
            return result.to(z.dtype) if name in COMPARISONS else result

        value, context.slope = formula(z, apply)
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


def to_torch(layout: Layout, parameters: Parameters, dropout: float) -> nn.Module:
    dtype, modules = getattr(torch, layout.dtype.name), []
    for k, (fan_out, fan_in) in enumerate(layout.shapes):
        linear = nn.utils.skip_init(nn.Linear, fan_in, fan_out, dtype=dtype)
        block = [_filled(linear, weight=parameters.weights[k], bias=parameters.biases[k])]
        if k == len(layout.activations):
            modules += block
            break
        if layout.norm == BATCH_NORM:
            mean, variance = parameters.running_means[k], parameters.running_variances[k]
            norm = nn.BatchNorm1d(fan_out, dtype=dtype)
            block.append(_filled(norm, running_mean=mean, running_var=variance))
        elif layout.norm:
            block.append(nn.LayerNorm(fan_out, dtype=dtype))
        if layout.norm:
            _filled(block[-1], weight=parameters.gammas[k], bias=parameters.betas[k])
        activation = layout.activations[k]
        if activation.torch_module:
            block.append(getattr(nn, activation.torch_module)(*activation.arguments))
        else:
            block.append(FormulaModule(activation))
        if dropout:
            block.append(nn.Dropout(dropout))
        modules += [Residual(*block)] if layout.skips[k] else block
    return nn.Sequential(*modules).eval()
