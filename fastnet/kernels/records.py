"""What Python tells the kernels: shapes, places and settings, all as run-time data.

A network lives in two flat arrays. Its `state` lasts from call to call: parameters, running
statistics, optimizer states, and the first and the best parameters. `work` is scratch space.
A layer's parameters are a (1 + fan_in, pitch) matrix whose row 0 is the bias. Its input is
(fan_in, samples) with a row of ones just before, so the bias needs no code of its own.
"""

import numpy as np

SIGMOID, SOFTMAX, SQUARED_ERROR = range(3)
NO_NORM, BATCH_NORM, LAYER_NORM = range(3)
CONSTANT, LINEAR, COSINE = range(3)
RUNNING, COMPLETED, STOPPED, DIVERGED, SPOILT = range(5)
STATUSES = ("running", "completed", "stopped", "diverged")
# The logs' columns by name, and then by place. The kernels' tally becomes either validation score.
CURVE_VALUES = ("loss", "mean_loss", "max_loss", "val_loss", "val_accuracy", "val_r2")
LAYER_VALUES = (
    *("grad_norm", "bias_grad_norm", "weight_norm", "update_norm", "distance_from_init"),
    *("z_std", "act_mean", "act_std", "act_spread", "dead_fraction", "saturated_fraction"),
)
LOSS, MEAN_LOSS, MAX_LOSS, VAL_LOSS, VAL_TALLY = range(N_CURVE_VALUES := 5)
(
    GRAD_NORM,
    BIAS_GRAD_NORM,
    WEIGHT_NORM,
    UPDATE_NORM,
    DISTANCE_FROM_INIT,
    Z_STD,
    ACT_MEAN,
    ACT_STD,
    ACT_SPREAD,
    DEAD_FRACTION,
    SATURATED_FRACTION,
) = range(len(LAYER_VALUES))


def _record(whole: str, real: str = "") -> np.dtype:
    fields = [(name, "i8") for name in whole.split()] + [(name, "f8") for name in real.split()]
    return np.dtype(fields, align=True)


PLAN = _record(
    "loss norm piece "  # `piece` rows pass through all the layers at a time
    "from_layer to_layer "  # the part of the network that `infer` runs
    "n_parameters n_weights "  # in state: parameters, and those plus running statistics
    "moments moment_stride first best "  # places in state
    "gradient before upstream delta flipped targets "  # places in work
    "optimizer is_sgd batch shortest_batch last_step patience shuffled_for"
)
LAYER = _record(
    "fan_in fan_out pitch activation skip "  # activation is an address, and 0 at the output
    "parameters gamma running "  # in state; beta and the variance follow one `pitch` later
    "input z a output slope normalized batch_moments "  # in work
    "sums",  # in the statistics' own float64 array
    "saturated_below",
)
GROUP = _record("start size", "lr_factor")  # parameters that share a learning rate
RUN = _record(
    "seed schedule warmup total_steps "
    "status step updates epoch cursor n_logged best_step waited "
    "suspect careful",  # the step that looked infinite; whether SGD must wait for every gradient
    "lr momentum weight_decay clip dropout loss_sum loss_weight loss_max best_loss",
)
MARK = _record("step validate")  # a step that gets rows in the log
