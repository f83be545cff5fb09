"""Residual blocks: where a skip joins its branch, which is first multiplied by a scale s.

post_activation:  output = input + s dropout(activation(norm(W input + b)))
pre_activation:   z = (the z below) + s (W input + b)

Each function is called by the address in the field of `Layer` that `joins` names.
"""

from collections.abc import Callable, Iterator

import numpy as np

from fastnet.kernels.bundles import Net, Piece
from fastnet.kernels.records import Layer
from fastnet.kernels.simd.jit import inlined, kernel
from fastnet.kernels.simd.team import Share
from fastnet.kernels.simd.types import Pointer
from fastnet.kernels.simd.vectors import keep, lanes, load, splat, store, total


@inlined
def _scale(net: Net, layer: Layer) -> float:
    return net.state[layer.learned_scale] if layer.learned_scale else layer.fixed_scale


@kernel
def _learn_scale(net: Net, layer: Layer, piece: Piece, joined: Pointer, branch: Pointer) -> None:
    """Add this piece's d loss / d s. joined: d loss / d (the sum of the skip and the branch)."""
    products, gradient = splat(branch, 0), net.work + (net.plan.gradient + layer.learned_scale)
    for unit in range(layer.units):
        for j in range(0, piece.samples, lanes(branch)):
            at = unit * piece.stride + j
            products += keep(load(joined + at) * load(branch + at), piece.samples - j)
    gradient[0] = gradient[0] + total(products) if piece.first else total(products)


def join_outputs(net: Net, number: int, piece: Piece, share: Share) -> None:
    """s goes into the slope too, and `pass_down` carries the skip's part of the gradient."""
    layer, work = net.layers[number], net.work + share.first * piece.stride
    a, slope = work + layer.a, work + layer.slope
    skipped, output = work + layer.input, work + layer.output
    scale, places = _scale(net, layer), range(0, share.size * piece.stride, lanes(work))
    for i in places:
        store(output + i, load(a + i) * scale + load(skipped + i))
    if scale != 1:
        for i in places:
            store(slope + i, load(slope + i) * scale)


def part_outputs(net: Net, number: int, piece: Piece) -> None:
    layer = net.layers[number]
    _learn_scale(net, layer, piece, net.work + net.plan.upstream, net.work + layer.a)


def join_zs(net: Net, number: int, piece: Piece, share: Share) -> None:
    """Later stages overwrite z, so it also goes into `stream`, for the layer above."""
    layer, work = net.layers[number], net.work + share.first * piece.stride
    z, stream, branch = work + layer.z, work + layer.stream, work + layer.branch
    has_skip, scale = layer.z_skip, _scale(net, layer)
    skipped = work + net.layers[max(number - 1, 0)].stream
    for i in range(0, share.size * piece.stride, lanes(work)):
        value = load(z + i)
        if has_skip:
            store(branch + i, value)
            value = value * scale + load(skipped + i)
            store(z + i, value)
        store(stream + i, value)


def part_zs(net: Net, number: int, piece: Piece) -> None:
    """On the way down `stream` holds d loss / d z, and the delta becomes that of the branch."""
    layer = net.layers[number]
    delta, stream = net.work + layer.delta, net.work + layer.stream
    is_skipped, scale = net.layers[number + 1].z_skip, _scale(net, layer)
    for i in range(0, layer.units * piece.stride, lanes(delta)):
        whole = load(delta + i) + load(stream + i) if is_skipped else load(delta + i)
        store(stream + i, whole)
        store(delta + i, whole * scale)
    if layer.learned_scale:
        _learn_scale(net, layer, piece, stream, net.work + layer.branch)


def joins(layers: np.ndarray) -> Iterator[tuple[str, np.ndarray, Callable[..., None]]]:
    """Each field of `Layer` to set, for which of the layers, and to what function."""
    adds_input, adds_z = layers["skip"] > 0, layers["z_skip"] > 0
    in_stream = adds_z | np.append(adds_z[1:], False)
    yield "after_activation", adds_input, join_outputs
    yield "before_products", adds_input & (layers["learned_scale"] > 0), part_outputs
    yield "after_linear", in_stream, join_zs
    yield "before_products", in_stream, part_zs
