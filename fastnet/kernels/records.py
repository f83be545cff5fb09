"""What Python tells the kernels, as NumPy records: shapes, places, settings and counters.

A *place* is where something starts in one of the flat arrays that docs/code.md draws. An *address*
is that of a function from `callbacks`.
"""

from collections.abc import Mapping
from typing import ClassVar, NewType, Protocol

import numpy as np

from fastnet.catalogue.optimizers import MAX_COEFFICIENTS
from fastnet.settings.table import SWEPT

FLAGS, LABELS, QUANTITIES = range(3)  # what targets are: 0 or 1, a class's number, or any number
STATUSES = ("running", "completed", "stopped", "diverged")
PRUNED = "pruned"  # in `runs`, for one that halving cut short. A later sweep may replace its rows.
# A run is SPOILT if its backward pass took a step on a gradient that proved infinite.
RUNNING, COMPLETED, STOPPED, DIVERGED, SPOILT = range(len(STATUSES) + 1)
# Every number that may differ between the runs of a stack is a field of `Run`, and 0 if unset.
RUN_SETTINGS = {
    name: setting.column
    for name, setting in SWEPT.items()
    if setting.column in (int, float, bool) and not setting.stacked
}
NEITHER_END, INPUT_END, OUTPUT_END = range(3)


Coefficients = NewType("Coefficients", np.ndarray)
_FIELD_KINDS: dict[object, str] = {float: "f8", Coefficients: f"({MAX_COEFFICIENTS},)f8"}


class Record:
    """A subclass's annotations become the fields of its `dtype`."""

    dtype: ClassVar[np.dtype]

    def __init_subclass__(cls, also: Mapping[str, object] | None = None) -> None:
        fields = cls.__annotations__ | dict(also or {})
        kinds = [(name, _FIELD_KINDS.get(kind, "i8")) for name, kind in fields.items()]
        cls.dtype = np.dtype(kinds, align=True)


class Records[Row: Record](Protocol):
    """An array of one kind of record."""

    def __len__(self) -> int: ...
    def __getitem__(self, number: int, /) -> Row: ...


class Plan(Record):
    """What holds for the whole network, and for every run of a stack."""

    target_kind: int
    is_squared_error: bool  # else the loss is the cross-entropy
    piece: int  # samples that pass through all the layers at a time
    n_layers: int
    from_layer: int  # the part of the network that `forward` runs
    to_layer: int
    norm_forward: int  # addresses; 0 without a norm
    norm_backward: int
    keeps_running: bool  # whether the norm has running moments

    matmul: int  # addresses
    skipping_matmul: int
    bfloat16_matmul: int
    has_team: bool
    gather_task: int  # addresses of the functions that a team shares out
    forward_task: int
    downward_task: int
    gradient_task: int
    update_task: int
    muon_task: int

    copy_size: int  # of one copy in `state`
    trained_size: int  # of the part of a copy that the optimizer moves
    first: int  # places in `state`
    moments: int
    best: int

    gradient: int  # places in `work`; the first two are laid out as a copy is
    before_update: int
    upstream: int  # d loss / d (a layer's input), where a skip or a short batch needs it apart
    transposed: int  # the current layer's z or delta as (samples, units)
    targets: int  # and then, if the rows have any, their weights
    choices: int  # the class that each sample's logits choose
    scratch: int  # the leading thread's own
    fresh_gradient: int  # a place in any thread's scratch: rows on their way to the optimizer
    fresh_size: int
    muon_buffers: int
    muon_buffer_size: int

    optimizer: int  # addresses
    muon_step: int
    is_plain_sgd: bool
    treats_all_alike: bool  # whether every parameter has the same rule and rate
    batch: int
    shortest_batch: int
    last_step: int
    patience: int


class Layer(Record):
    fan_in: int
    units: int
    pitch: int  # the stride of its parameters: `units`, padded
    activation: int  # an address; 0 at the output
    skip: bool  # whether its input is added to its output
    z_skip: bool  # whether the z below is added to its z
    fixed_scale: float  # of the branch beside either skip
    after_linear: int  # addresses of the functions in `blocks`, or 0
    after_activation: int
    before_products: int
    saturated_below: float  # a slope; 0 where the activation cannot saturate
    is_shared: bool  # whether it is large enough for a team
    may_skip: bool  # the same, for skipping zeros
    skips_forward: bool  # whether that paid in each product, when its zeros were last counted
    skips_downward: bool
    skips_gradient: bool

    biases: int  # places in a copy
    weights: int
    gamma: int
    beta: int
    learned_scale: int  # 0 where the scale is fixed
    running_mean: int
    running_variance: int

    input: int  # places in `work`, each (units, samples), in the order that a step fills them
    branch: int  # W input + b, beside a `z_skip`
    z: int
    stream: int  # carries z to the `z_skip` above, and its gradient back
    standardized: int
    normed: int  # what the activation is given
    a: int
    slope: int
    output: int  # `a` after dropout and the skip
    delta: int  # d loss / d normed, and then d loss / d z
    mean: int  # the norm's statistics of this batch
    variance: int
    inverse_std: int

    z_moments: int  # places in `sums`
    a_moments: int
    alive: int
    saturated: int


class Group(Record):
    """A stretch of a copy whose parameters share a learning rate."""

    start: int
    size: int
    lr_factor: float  # muP's
    end: int  # of the network, if that layer's own factor applies too
    muon_layer: int  # the layer whose weights it is, if they take Muon's step; else -1


class Run(Record, also=RUN_SETTINGS):
    """With its state, all that a run needs to go on."""

    seed: int
    schedule: int  # an address
    coefficients: Coefficients  # what the optimizer's rule derives from its hyperparameters
    status: int
    step: int
    updates: int  # by this optimizer
    epoch: int
    cursor: int  # rows of this epoch that have been used
    n_logged: int
    loss_sum: float  # of the batches since the last logged step
    loss_weight: float
    loss_max: float
    best_step: int
    best_loss: float
    waited: int  # validations since the best
    suspect: int  # a step that looked infinite, and is to be logged
    careful: bool  # whether the optimizer must wait for every gradient

    def __getattr__(self, setting: str) -> float:
        """Tells mypy of RUN_SETTINGS."""
        raise AttributeError(setting)


class Mark(Record):
    """A step that gets rows in the log."""

    step: int
    validate: bool


class CurveRow(Record):
    loss: float
    mean_loss: float
    max_loss: float
    val_loss: float
    val_tally: float  # becomes val_accuracy or val_r2


class LayerRow(Record):
    grad_norm: float
    bias_grad_norm: float
    weight_norm: float
    update_norm: float
    distance_from_init: float
    z_std: float
    act_mean: float
    act_std: float
    act_spread: float
    dead_fraction: float
    saturated_fraction: float


CURVE_VALUES = (*list(CurveRow.__annotations__)[:-1], "val_accuracy", "val_r2")
LAYER_VALUES = tuple(LayerRow.__annotations__)
