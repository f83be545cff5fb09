"""A layer's three products, each for one thread's share, by whichever way is quickest.

Skipping zeros changes no bit, so that choice may differ from step to step. A layer's biases lie
just before its weights, and a row of ones just before its input, so one product covers both.
"""

from fastnet.kernels.bundles import Net, Piece
from fastnet.kernels.records import Layer
from fastnet.kernels.simd.jit import inlined, kernel
from fastnet.kernels.simd.machine import stride_for
from fastnet.kernels.simd.matmul import Product, dot_rows
from fastnet.kernels.simd.skipping import nonzero_share, skipping_pays
from fastnet.kernels.simd.team import Share
from fastnet.kernels.simd.tiles import ADD, MULTIPLY, SET, SET_TRANSPOSED
from fastnet.kernels.simd.transpose import transpose
from fastnet.kernels.simd.types import Matrix, Pointer, Vector
from fastnet.kernels.simd.vectors import lanes, load, store, vector_at

_stride_for = inlined(stride_for)


@inlined
def piece_at(net: Net, first: int, batch: int) -> Piece:
    samples = min(net.plan.piece, batch - first)
    return Piece(first, samples, _stride_for(samples, lanes(net.work)))


@inlined
def by_unit(net: Net, place: int, piece: Piece, unit: int) -> Matrix:
    """A (units, samples) matrix of `work`, from one unit on."""
    return Matrix(net.work + (place + unit * piece.stride), piece.stride)


@inlined
def _by_sample(net: Net, units: int, unit: int) -> Matrix:
    """The (samples, units) matrix, from one unit on."""
    return Matrix(net.work + (net.plan.transposed + unit), _stride_for(units, lanes(net.work)))


@kernel
def count_input_zeros(net: Net, layer: Layer, piece: Piece) -> None:
    nonzero = nonzero_share(by_unit(net, layer.input, piece, 0), layer.fan_in, piece.samples)
    vectors = -(-layer.units // lanes(net.work))
    layer.skips_forward = skipping_pays(nonzero, piece.samples, vectors, layer.fan_in, False)
    layer.skips_gradient = skipping_pays(nonzero, layer.fan_in, vectors, piece.samples, False)


@kernel
def count_delta_zeros(net: Net, layer: Layer, piece: Piece) -> None:
    nonzero = nonzero_share(by_unit(net, layer.delta, piece, 0), layer.units, piece.samples)
    vectors = -(-layer.fan_in // lanes(net.work))
    layer.skips_downward = skipping_pays(nonzero, piece.samples, vectors, layer.units, True)


@inlined
def linear(net: Net, layer: Layer, piece: Piece, share: Share) -> None:
    """z = W input + b, for a share of the units."""
    units, samples, inner = share.size, piece.samples, 1 + layer.fan_in
    inputs, z = by_unit(net, layer.input, piece, -1), by_unit(net, layer.z, piece, share.first)
    parameters = Matrix(net.state + (layer.biases + share.first), layer.pitch)
    is_short = 4 * samples <= 3 * lanes(z.start) and units >= 2 * lanes(z.start)
    if layer.skips_forward or is_short:  # the same sums, with units in the lanes
        z_by_sample = _by_sample(net, layer.units, share.first)
        product = Product(
            samples, units, inner, inputs, parameters, z_by_sample, SET_TRANSPOSED, 1.0
        )
        if layer.skips_forward:
            vector_at(net.plan.skipping_matmul, product, False, share.scratch)
        else:
            vector_at(net.plan.matmul, product)
        transpose(z_by_sample, samples, units, z)
    else:
        product = Product(units, samples, inner, parameters, inputs, z, SET_TRANSPOSED, 1.0)
        vector_at(net.plan.matmul, product)


@inlined
def has_few_samples(net: Net, layer: Layer, piece: Piece) -> bool:
    """So few that `pass_down` does better with units in the lanes, from `delta_by_sample`."""
    return 4 * piece.samples <= lanes(net.work) <= layer.units


@inlined
def delta_by_sample(net: Net, layer: Layer, piece: Piece, share: Share) -> None:
    delta = by_unit(net, layer.delta, piece, share.first)
    transpose(delta, share.size, piece.samples, _by_sample(net, layer.units, share.first))


@kernel
def _skipping_downward(net: Net, layer: Layer, piece: Piece, share: Share) -> None:
    """upstream (+)= W.T delta"""
    weights = Matrix(net.state + (layer.weights + share.first * layer.pitch), layer.pitch)
    delta, sums = by_unit(net, layer.delta, piece, 0), _by_sample(net, layer.fan_in, share.first)
    product = Product(
        piece.samples, share.size, layer.units, delta, weights, sums, SET_TRANSPOSED, 1.0
    )
    vector_at(net.plan.skipping_matmul, product, True, share.scratch)
    upstream, width = by_unit(net, net.plan.upstream, piece, share.first), lanes(net.work)
    if not layer.skip:
        transpose(sums, piece.samples, share.size, upstream)
        return
    for unit in range(0, share.size, width):
        some = Matrix(sums.start + unit, sums.stride)
        transpose(some, piece.samples, width, Matrix(share.scratch, piece.stride))
        totals: Pointer = upstream.start + unit * piece.stride
        for i in range(0, width * piece.stride, width):
            store(totals + i, load(totals + i) + load(share.scratch + i))


@inlined
def pass_down(net: Net, layer: Layer, below: Layer, piece: Piece, share: Share) -> None:
    """below.delta = below.slope * upstream, for a share of the units below.

    upstream = W.T delta, plus what a skip hands down.
    """
    m, n, inner = share.size, piece.samples, layer.units
    weights = Matrix(net.state + (layer.weights + share.first * layer.pitch), layer.pitch)
    delta = by_unit(net, layer.delta, piece, 0)
    upstream = by_unit(net, net.plan.upstream, piece, share.first)
    slope = by_unit(net, below.slope, piece, share.first)
    if has_few_samples(net, layer, piece):
        dot_rows(m, n, inner, weights, _by_sample(net, inner, 0), upstream, layer.skip != 0)
    elif layer.skips_downward:
        _skipping_downward(net, layer, piece, share)
    elif layer.skip or below.skip:
        mode = ADD if layer.skip else SET
        vector_at(net.plan.matmul, Product(m, n, inner, weights, delta, upstream, mode, 1.0))
    else:  # nothing else needs `upstream`, and the delta takes the slope's memory
        vector_at(net.plan.matmul, Product(m, n, inner, weights, delta, slope, MULTIPLY, 1.0))
        return
    deltas = by_unit(net, below.delta, piece, share.first).start
    for i in range(0, m * piece.stride, lanes(deltas)):
        store(deltas + i, load(slope.start + i) * load(upstream.start + i))


@inlined
def gradient_rows(
    net: Net,
    layer: Layer,
    piece: Piece,
    share: Share,
    rows: range,
    to: Matrix,
    mode: int,
    factor: float,
) -> Vector:
    """Some rows of (ones, input) times `delta_by_sample`, for a share of the units.

    Returns `matmul`'s checksum.
    """
    inputs = by_unit(net, layer.input, piece, rows.start - 1)
    deltas = _by_sample(net, layer.units, share.first)
    product = Product(
        rows.stop - rows.start, share.size, piece.samples, inputs, deltas, to, mode, factor
    )
    if layer.skips_gradient:
        return vector_at(net.plan.skipping_matmul, product, False, share.scratch)
    return vector_at(net.plan.matmul, product)
