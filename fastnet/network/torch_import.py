"""A PyTorch module as a network's settings and numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn

from fastnet.catalogue.activations import ACTIVATIONS, Activation
from fastnet.catalogue.blocks import BLOCKS, LEARNED, PRE_ACTIVATION, skipped_layers
from fastnet.catalogue.inits import drawn_elsewhere
from fastnet.catalogue.norms import EPSILON, NORMS
from fastnet.catalogue.own import stored_activation
from fastnet.kernels.layout import Parameters
from fastnet.network.torch_export import NORM_ARRAYS, FormulaModule, Residual
from fastnet.plumbing.errors import InputError, warn
from fastnet.plumbing.wording import joined, spell

ACTIVATION_NAMES = {a.torch_module: name for name, a in ACTIVATIONS.items() if a.torch_module}
NORM_NAMES = {norm.torch_module: name for name, norm in NORMS.items() if norm.torch_module}
ENDINGS: dict[str, tuple[str, ...]] = {"Softmax": ("multiclass",), "LogSoftmax": ("multiclass",)}
ENDINGS |= {"Sigmoid": ("binary", "multilabel")}
KINDS = ("Linear", *NORM_NAMES, *ACTIVATION_NAMES, "Dropout", "Flatten", "Softmax", "LogSoftmax")
ARGUMENTS = {"LeakyReLU": "negative_slope", "ELU": "alpha"}
# The only values that fastnet has of a layer's options
OPTIONS: dict[str, dict[str, tuple[Any, ...]]] = {
    "GELU": {"approximate": ("none",)},
    "Softplus": {"beta": (1,), "threshold": (20,)},
    "BatchNorm1d": {"track_running_stats": (True,)},
    "Flatten": {"start_dim": (1,), "end_dim": (-1,)},
    "Softmax": {"dim": (1, -1, None)},
    "LogSoftmax": {"dim": (1, -1, None)},
}
MOST_RESCALING = 100  # of a layer or RMS norm's eps, which is made up for in the weights before it


@dataclass
class _Layer:
    linear: Any
    block: Any  # the Residual that holds its Linear, if any
    norm: Any = None
    activation: Any = None
    kept: float = 1.0  # the share that dropout leaves
    holders: list[Any] = field(default_factory=list)  # the Residual, or None, of each of those


def _refusal(module: Any, reason: str) -> InputError:
    options = module.extra_repr() if isinstance(module, nn.Module) else ""
    return InputError(f"from_torch cannot take {type(module).__name__}({options}): {reason}.")


def _kind(module: Any) -> str:
    """The class in torch.nn that computes what it does. A subclass may compute something else."""
    for name in (*KINDS, "Sequential"):
        known = getattr(nn, name)
        if isinstance(module, known) and type(module).forward is known.forward:
            return name
    if type(module) in (FormulaModule, Residual):
        return type(module).__name__
    raise _refusal(module, f"give an nn.Sequential of {joined(KINDS, len(KINDS))}")


def _count_linears(module: nn.Module) -> int:
    return sum(isinstance(inner, nn.Linear) for inner in module.modules())


def _leaves(module: Any, block: Any = None) -> Iterator[tuple[Any, Any]]:
    """In the order that they run, each with the Residual that holds it."""
    kind = _kind(module)
    if module._forward_hooks or module._forward_pre_hooks:
        raise _refusal(module, "a hook may change what it computes. Remove its hooks")
    for option, allowed in OPTIONS.get(kind, {}).items():
        if getattr(module, option) not in allowed:
            raise _refusal(module, f"fastnet has it only with {option}={allowed[0]!r}")
    if kind == "Residual" and (block is not None or _count_linears(module) != 1):
        raise _refusal(module, "a skip goes round one Linear, and round no other skip. Remove it")
    if kind in ("Sequential", "Residual"):
        for child in module:
            yield from _leaves(child, module if kind == "Residual" else block)
    elif kind not in ("Identity", "Flatten"):  # rows are flat already
        yield module, block


def _layers(module: Any) -> list[_Layer]:
    layers: list[_Layer] = []
    order = "a layer is a Linear, then perhaps a norm, then one activation. Reorder or remove it"
    for leaf, block in _leaves(module):
        kind, layer = _kind(leaf), layers[-1] if layers else None
        if layer and kind != "Linear":
            layer.holders.append(block)
        if kind == "Linear":
            if layer and leaf.in_features != layer.linear.out_features:
                raise _refusal(leaf, f"the layer before has {layer.linear.out_features} outputs")
            layers.append(_Layer(leaf, block))
        elif kind == "Dropout" and not layer:
            warn("fastnet has no dropout on the inputs, so fit uses none.")
        elif not layer:
            raise _refusal(leaf, order)
        elif kind == "Dropout":
            layer.kept *= 1 - leaf.p
        elif layer.activation or (layer.norm and kind in NORM_NAMES):
            raise _refusal(leaf, order)
        elif kind in NORM_NAMES:
            layer.norm = leaf
        else:
            layer.activation = leaf
    if not layers:
        raise _refusal(module, "it has no Linear layer. Add one")
    return layers


def _activation(module: Any) -> str | Activation:
    if module is None:
        return "identity"
    if (kind := _kind(module)) == "FormulaModule":
        return ACTIVATIONS.get(module.name) or stored_activation(module.name, module.formula)
    if kind not in ACTIVATION_NAMES:
        raise _refusal(module, "it can only be the last. Remove it")
    argument = f"({float(getattr(module, ARGUMENTS[kind]))})" if kind in ARGUMENTS else ""
    return ACTIVATION_NAMES[kind] + argument


def _eps(layer: _Layer) -> float:
    """Of its norm. RMSNorm's is by default that of the dtype."""
    eps = layer.norm.eps
    return torch.finfo(layer.linear.weight.dtype).eps if eps is None else eps


def _norm(hidden: list[_Layer], joins_zs: bool) -> str:
    names = {NORM_NAMES[_kind(layer.norm)] if layer.norm else "none" for layer in hidden}
    for layer in (layer for layer in hidden if layer.norm):
        norm, units = layer.norm, layer.linear.out_features
        if len(names) > 1:
            raise _refusal(norm, "fastnet has one norm for all hidden layers. Give each the same")
        if (getattr(norm, "normalized_shape", None) or (norm.num_features,)) != (units,):
            raise _refusal(norm, f"the layer before has {units} outputs")
        most = 1 if joins_zs else MOST_RESCALING  # there z is more than the Linear's output
        if names != {"batch"} and not 1 / most <= _eps(layer) / EPSILON <= most:
            raise _refusal(norm, f"its eps is too far from fastnet's. Set it to {EPSILON}")
    return names.pop() if names else "none"


def _block(layers: list[_Layer], sizes: list[int]) -> str | None:
    """The kind whose skips lie where the module's do, if it has any."""
    blocks = [layer.block for layer in layers]
    if not any(skips := [block is not None for block in blocks]):
        return None
    # What follows a Linear lies within its skip, or within that of the next.
    for name, holders in zip(BLOCKS, (blocks, [*blocks[1:], None])):
        fits = (one is holder for layer, holder in zip(layers, holders) for one in layer.holders)
        if skips == [*skipped_layers(name, sizes[:-1]), False] and all(fits):
            return name
    reason = "fastnet puts one kind of skip round every hidden layer that keeps its width, or none"
    raise _refusal(blocks[skips.index(True)], reason)


def _branch_scale(blocks: list[Any]) -> float | str:
    if all(isinstance(block.scale, nn.Parameter) for block in blocks):
        return LEARNED
    if len({float(block.scale) for block in blocks}) > 1:
        raise _refusal(blocks[0], "fastnet has one scale for all blocks, unless all are learned")
    return float(blocks[0].scale)


def _dropout(layers: list[_Layer]) -> float:
    *hidden, output = rates = [round(1 - layer.kept, 12) for layer in layers]
    rate = round(sum(hidden) / max(len(hidden), 1), 12)
    if output or len(set(hidden)) > 1:
        warn(
            f"The layers' dropout is {joined(map(spell, rates))}. fastnet has one rate for all "
            f"hidden layers, so fit uses {spell(rate)}."
        )
    return rate


def _task(output: _Layer, task: str | None) -> str | None:
    """A last Softmax or Sigmoid is part of the task's loss, and of `predict_proba`."""
    if output.norm or (output.activation and _kind(output.activation) not in ENDINGS):
        reason = "only a Softmax, LogSoftmax or Sigmoid may follow the last Linear. Remove it"
        raise _refusal(output.norm or output.activation, reason)
    if not output.activation:
        return task
    suited = ENDINGS[_kind(output.activation)]
    if task not in (None, *suited):
        reason = f"it ends a network for {' or '.join(suited)}, not {task}. Remove it"
        raise _refusal(output.activation, reason)
    return task or suited[0 if output.linear.out_features == 1 else -1]


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().to("cpu", torch.float64).numpy()


class Blueprint:
    """What `Network` must be given to compute as a module does in evaluation mode."""

    def __init__(self, module: Any, task: str | None) -> None:
        *hidden, output = self._layers = _layers(module)
        for linear in (layer.linear for layer in self._layers):
            if nn.parameter.is_lazy(linear.weight) or linear.weight.is_meta:
                raise _refusal(linear, "it has no weights yet. Run or load the module first")
        self._blocks = [layer.block for layer in self._layers if layer.block is not None]
        self.sizes = [self._layers[0].linear.in_features]
        self.sizes += [layer.linear.out_features for layer in self._layers]
        block = _block(self._layers, self.sizes)
        is_double = any(tensor.dtype == torch.float64 for tensor in module.parameters())
        self.settings: dict[str, Any] = {
            "activation": [_activation(layer.activation) for layer in hidden] or "identity",
            "init": drawn_elsewhere("from_torch"),
            "norm": _norm(hidden, block == PRE_ACTIVATION),
            "dropout": _dropout(self._layers),
            "dtype": "float64" if is_double else "float32",
            "task": _task(output, task),
        }
        if self._blocks:
            scale = _branch_scale(self._blocks)
            self.settings.update(residual=True, block=block, branch_scale=scale)

    def fill(self, parameters: Parameters) -> None:
        """Into a new network's. What the module lacks keeps its neutral value."""
        for k, layer in enumerate(self._layers):
            parameters.weights[k][...] = _array(layer.linear.weight)
            if layer.linear.bias is not None:
                parameters.biases[k][...] = _array(layer.linear.bias)
            for theirs, ours in NORM_ARRAYS.items():
                if (tensor := getattr(layer.norm, theirs, None)) is not None:
                    getattr(parameters, ours)[k][...] = _array(tensor)
            if layer.norm and _eps(layer) != EPSILON:
                _make_up_for_eps(_eps(layer), parameters, k)
        for scale, block in zip(parameters.branch_scales, self._blocks):
            scale[...] = _array(block.scale)


def _make_up_for_eps(eps: float, parameters: Parameters, k: int) -> None:
    if parameters.running_variances:
        parameters.running_variances[k][...] += eps - EPSILON
        return
    factor = (EPSILON / eps) ** 0.5
    parameters.weights[k][...] *= factor
    parameters.biases[k][...] *= factor
    warn(
        f"fastnet's norms have eps {EPSILON}, not {eps:g}. For the same outputs, the weights and "
        f"biases of layer {k + 1} are multiplied by {factor:.3g}."
    )
