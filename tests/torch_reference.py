"""The same training in PyTorch, built from its own layers, optimizers and schedulers."""

import math

import numpy as np
import pytest
from sklearn.utils import compute_sample_weight

from fastnet.catalogue.norms import NORMS

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional
torch.set_num_threads(1)

FOLLOW_THE_GRADIENT = "sgd", "momentum", "nesterov"  # muP treats every other optimizer as Adam
HANDLED_HERE = "batch_size", "clip", "schedule", "warmup", "total_steps"


def activation_function(name):
    base, _, argument = name.rstrip(")").partition("(")
    if base == "identity":
        return lambda z: z
    function = getattr(functional, base, None) or getattr(torch, base, None)
    if function is None:
        pytest.skip(f"PyTorch has no {base}")
    return (lambda z: function(z, float(argument))) if argument else function


class Lion(torch.optim.Optimizer):
    def __init__(self, groups, betas, weight_decay=0):
        super().__init__(groups, {"betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            [p], (beta1, beta2) = group["params"], group["betas"]
            if p.grad is not None:
                mean = self.state[p].setdefault("mean", torch.zeros_like(p))
                p *= 1 - group["lr"] * group["weight_decay"]
                p -= group["lr"] * p.grad.lerp(mean, beta1).sign()
                mean.lerp_(p.grad, 1 - beta2)


class Muon(torch.optim.AdamW):
    """torch.optim.Muon iterates in bfloat16. This acts on the singular values, in float64."""

    def __init__(self, groups, momentum=0.95, weight_decay=0, **options):
        super().__init__(groups, weight_decay=weight_decay, **options)
        self.momentum = momentum

    @torch.no_grad()
    def step(self):
        for group in (group for group in self.param_groups if group["muon"]):
            [p] = group["params"]
            mean = self.state[p].setdefault("mean", torch.zeros_like(p))
            direction = p.grad.lerp(mean.lerp_(p.grad, 1 - self.momentum), self.momentum)
            left, s, right = np.linalg.svd(direction.numpy(), full_matrices=False)
            s /= max(np.linalg.norm(s), 1e-7)
            for _ in range(5):
                s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
            p *= 1 - group["lr"] * group["weight_decay"]
            p -= group["lr"] * 0.2 * math.sqrt(max(p.shape)) * torch.tensor(left * s @ right)
            p.grad = None  # so that AdamW leaves it
        super().step()


def optimizer_for(name, groups, options):
    """An option that the optimizer lacks has no effect, and one that PyTorch lacks is an error."""
    given = {
        key: options.pop(key) for key in ("momentum", "beta1", "beta2", "eps") if key in options
    }
    beta2 = given.get("beta2", 0.99 if name in ("lion", "rmsprop") else 0.999)
    betas, eps = (given.get("beta1", 0.9), beta2), given.get("eps", 1e-8)
    momentum = given.get("momentum", 0.95 if name == "muon" else 0.9)
    kind, own = {
        "sgd": (torch.optim.SGD, {}),
        "momentum": (torch.optim.SGD, {"momentum": momentum}),
        "nesterov": (torch.optim.SGD, {"momentum": momentum, "nesterov": True}),
        "rmsprop": (torch.optim.RMSprop, {"alpha": beta2, "eps": eps}),
        "adam": (torch.optim.Adam, {"betas": betas, "eps": eps}),
        "adamw": (torch.optim.AdamW, {"betas": betas, "eps": eps}),
        "lion": (Lion, {"betas": betas}),
        "muon": (Muon, {"betas": betas, "eps": eps, "momentum": momentum}),
    }[name]
    return kind(groups, **own, **options)


class Twin(nn.Module):
    def __init__(self, net, activations, norm="none", residual=False, **others):
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(w.shape[1], len(w)) for w in net.weights)
        kind = getattr(nn, NORMS[norm].torch_module or "Identity")
        self.norms = nn.ModuleList(kind(len(w), eps=1e-5) for w in net.weights[:-1])
        self.activations = [a if callable(a) else activation_function(a) for a in activations]
        self.joined = others.get("block", "post_activation") if residual else None
        self.criterion = others.get("criterion")
        depth, scale = len(self.norms), others.get("branch_scale", 1)
        self.learned = nn.ParameterList(torch.zeros(1) for _ in range(depth * (scale == "learned")))
        by_depth = {"1/depth": 1 / max(depth, 1), "1/sqrt(depth)": 1 / math.sqrt(max(depth, 1))}
        self.fixed = [by_depth.get(scale, scale)] * depth
        self.double()
        for linear, w, b in zip(self.linears, net.weights, net.biases):
            linear.weight.data, linear.bias.data = (
                torch.tensor(np.array(p, float)) for p in (w, b)
            )

    def forward(self, h):
        z, scales = None, self.learned or self.fixed
        for linear, norm, activation, s in zip(self.linears, self.norms, self.activations, scales):
            joined = self.joined if linear.in_features == linear.out_features else None
            z = z + s * linear(h) if joined == "pre_activation" and z is not None else linear(h)
            a = activation(norm(z))
            h = h + s * a if joined == "post_activation" else a
        return self.linears[-1](h)

    def losses(self, task, x, y):
        """By row."""
        z, y = self(torch.tensor(x, dtype=torch.float64)), torch.tensor(y)
        is_squared = task == "regression" or self.criterion == "squared_error"
        if task == "multiclass":
            if not is_squared:
                return functional.cross_entropy(z, y, reduction="none")
            y = functional.one_hot(y, z.shape[1])
        loss = functional.mse_loss if is_squared else functional.binary_cross_entropy_with_logits
        return loss(z, y.double().reshape(z.shape), reduction="none").mean(1)

    def gradients(self, task, x, y, weights=1.0):
        self.zero_grad()
        loss = (self.losses(task, x, y) * torch.tensor(weights)).mean()
        loss.backward()
        dw = [linear.weight.grad.numpy() for linear in self.linears]
        return loss.item(), dw, [linear.bias.grad.numpy() for linear in self.linears]

    def groups(self, optimizer, lr, m, input_lr_scale=1, output_lr_scale=1):
        """A group for each parameter, with its factor from the muP table."""
        adaptive, depth = optimizer not in FOLLOW_THE_GRADIENT, len(self.norms)
        for name, parameter in self.named_parameters():
            kind, number, *_ = name.split(".")
            number, is_matrix = int(number), parameter.ndim == 2
            is_muon = optimizer == "muon" and is_matrix and number < depth
            if kind == "learned" or (number == depth and not is_matrix):
                factor = 1
            elif is_muon:  # sqrt(fan_out / fan_in) over sqrt(the larger), against the base width
                now = parameter.shape
                base = now[0] / m, now[1] / m if number else now[1]
                factor = math.sqrt(min(now) / now[1] ** 2 * base[1] ** 2 / min(base))
            elif number == depth or (number and is_matrix and adaptive):
                factor = 1 / m
            else:
                factor = 1 if adaptive or (number and is_matrix) else m
            scale = {0: input_lr_scale, depth: output_lr_scale}.get(number, 1)
            yield {"params": [parameter], "lr": lr * factor * scale, "mup": factor, "muon": is_muon}

    def fit(self, task, x, y, batches, optimizer, lr, m=1, **settings):
        scales = {name: settings.pop(name) for name in list(settings) if name.endswith("lr_scale")}
        weights = np.ones(len(x))
        if settings.pop("class_weight", None):
            weights = compute_sample_weight("balanced", y)
        options = {name: value for name, value in settings.items() if name not in HANDLED_HERE}
        stepper = optimizer_for(optimizer, [*self.groups(optimizer, lr, m, **scales)], options)
        for group in stepper.param_groups:  # so that rate x decay is the same at any width
            group["weight_decay"] /= group["mup"]
        warmup, total = settings.get("warmup", 0), settings.get("total_steps", len(batches) - 1)

        def factor(t):
            if t < warmup:
                return (t + 1) / warmup
            p = min(1, (t - warmup) / (total - warmup))
            shapes = {"constant": 1, "linear": 1 - p, "cosine": (1 + math.cos(math.pi * p)) / 2}
            return shapes[settings.get("schedule", "constant")]

        scheduler = torch.optim.lr_scheduler.LambdaLR(stepper, factor)
        losses, norms = [], []
        for step, rows in enumerate(batches):
            if step == len(batches) - 1:  # the last batch is only measured
                self.trained = {name: value.clone() for name, value in self.state_dict().items()}
            loss, dw, _ = self.gradients(task, x[rows], y[rows], weights[rows])
            losses.append(loss)
            norms.append([np.linalg.norm(g) for g in dw])
            if "clip" in settings:
                nn.utils.clip_grad_norm_(self.parameters(), settings["clip"])
            stepper.step()
            scheduler.step()
        self.load_state_dict(self.trained)
        return np.array(losses), np.array(norms)
