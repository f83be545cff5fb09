"""What scikit-learn's networks call things, for an error that gives our name."""

SCIKIT_LEARN = {
    "hidden_layer_sizes": "hidden",
    "max_iter": "epochs (or steps)",
    "solver": "optimizer",
    "learning_rate_init": "lr",
    "learning_rate": "schedule",
    "power_t": "schedule",
    "alpha": "weight_decay, with alpha divided by the batch size",
    "early_stopping": "patience",
    "n_iter_no_change": "patience",
    "tol": "patience",
    "validation_fraction": "val_fraction",
    "beta_1": "beta1",
    "beta_2": "beta2",
    "epsilon": "eps",
    "nesterovs_momentum": 'optimizer="nesterov"',
    "warm_start": "partial_fit",
    "verbose": "history_, after the fit",
    "shuffle": "nothing: the rows are always shuffled",
    "max_fun": "steps",
    "logistic": "sigmoid",
    "loss": "nothing: a regression's loss is the squared error",
}


def in_its_place(name: str) -> str:
    return f"{name} is scikit-learn's name. In its place, use {SCIKIT_LEARN[name]}."
