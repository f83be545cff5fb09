"""The same training in PyTorch, built from its own layers, optimizers and schedulers."""

import math

import numpy as np
import pytest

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


class Twin(nn.Module):
    def __init__(self, net, activations, norm="none", residual=False):
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(w.shape[1], len(w)) for w in net.weights)
        kind = getattr(nn, NORMS[norm].torch_module or "Identity")
        self.norms = nn.ModuleList(kind(len(w), eps=1e-5) for w in net.weights[:-1])
        self.activations = [a if callable(a) else activation_function(a) for a in activations]
        self.residual = residual
        self.double()
        for linear, w, b in zip(self.linears, net.weights, net.biases):
            linear.weight.data, linear.bias.data = (
                torch.tensor(np.array(p, float)) for p in (w, b)
            )

    def forward(self, h):
        for linear, norm, activation in zip(self.linears, self.norms, self.activations):
            a = activation(norm(linear(h)))
            h = h + a if self.residual and a.shape == h.shape else a
        return self.linears[-1](h)

    def loss(self, task, x, y):
        z, y = self(torch.tensor(x, dtype=torch.float64)), torch.tensor(y)
        if task == "multiclass":
            return functional.cross_entropy(z, y)
        y = y.double().reshape(z.shape)
        if task == "regression":
            return functional.mse_loss(z, y)
        return functional.binary_cross_entropy_with_logits(z, y)

    def gradients(self, task, x, y):
        self.zero_grad()
        loss = self.loss(task, x, y)
        loss.backward()
        dw = [linear.weight.grad.numpy() for linear in self.linears]
        return loss.item(), dw, [linear.bias.grad.numpy() for linear in self.linears]

    def groups(self, lr, m, adaptive):
        """The muP table: hidden vectors and input weights, hidden weights, output weights, bias."""
        *hidden, output = self.linears
        vectors = [*(linear.bias for linear in hidden), *self.norms.parameters()]
        parameters = (
            vectors + [linear.weight for linear in hidden[:1]],
            [linear.weight for linear in hidden[1:]],
            [output.weight],
            [output.bias],
        )
        factors = (1, 1 / m, 1 / m, 1) if adaptive else (m, 1, 1 / m, 1)
        return [{"params": p, "lr": lr * factor} for p, factor in zip(parameters, factors) if p]

    def fit(self, task, x, y, batches, optimizer, lr, m=1, **settings):
        groups = self.groups(lr, m, adaptive=optimizer not in FOLLOW_THE_GRADIENT)
        # Any other setting goes to PyTorch's optimizer, which refuses one that it does not know.
        options = {name: value for name, value in settings.items() if name not in HANDLED_HERE}
        if optimizer in ("momentum", "nesterov"):
            options.update(momentum=settings.get("momentum", 0.9), nesterov=optimizer == "nesterov")
        by_name = {
            name.lower(): kind for name, kind in vars(torch.optim).items() if name[0].isupper()
        }
        stepper = by_name["sgd" if "momentum" in options else optimizer](groups, **options)
        for group in stepper.param_groups:  # so that rate x decay is the same in all
            group["weight_decay"] *= lr / group["lr"]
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
            loss, dw, _ = self.gradients(task, x[rows], y[rows])
            losses.append(loss)
            norms.append([np.linalg.norm(g) for g in dw])
            if "clip" in settings:
                nn.utils.clip_grad_norm_(self.parameters(), settings["clip"])
            stepper.step()
            scheduler.step()
        self.load_state_dict(self.trained)
        return np.array(losses), np.array(norms)
