"""Optimizers and schedules, written for either library."""

OPTIMIZERS = [
    ("SGD", {"lr": 0.01}), ("SGD", {"lr": 0.01, "momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ("Adam", {"lr": 0.1, "amsgrad": True, "weight_decay": 0.1}), ("AdamW", {"lr": 0.1}), ("Adamax", {"lr": 0.1}),
    ("NAdam", {"lr": 0.1}), ("RAdam", {"lr": 0.05}), ("ASGD", {"t0": 3}), ("Adagrad", {"lr": 0.3, "lr_decay": 0.1}),
    ("RMSprop", {"centered": True, "momentum": 0.5}), ("Adadelta", {"eps": 1e-3}), ("Rprop", {}),
    ("Adafactor", {"lr": 0.1}), ("Muon", {"lr": 0.1}), ("LBFGS", {"lr": 0.3, "max_iter": 2, "history_size": 3}),
    ("LBFGS", {"max_iter": 2, "max_eval": 9, "line_search_fn": "strong_wolfe"}),
]  # fmt: skip

SCHEDULES = {
    "step": lambda s, o: s.StepLR(o, 3),
    "multistep": lambda s, o: s.MultiStepLR(o, [0, 2, 2, 9], 0.5),
    "exponential": lambda s, o: s.ExponentialLR(o, 0.9),
    "constant": lambda s, o: s.ConstantLR(o),
    "linear": lambda s, o: s.LinearLR(o, 0.5, 0, 8),
    "polynomial": lambda s, o: s.PolynomialLR(o, 8, 2),
    "lambda": lambda s, o: s.LambdaLR(o, [lambda e: 1 / (e + 1), lambda e: e]),
    "multiplicative": lambda s, o: s.MultiplicativeLR(o, lambda e: 0.9),
    "cosine": lambda s, o: s.CosineAnnealingLR(o, 4, 0.001),
    "restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 2, 2),
    "cyclic": lambda s, o: s.CyclicLR(o, 0.01, [0.1, 0.2], 2, 3, "triangular2"),
    "exp_range": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, mode="exp_range", gamma=0.9),
    "one_cycle": lambda s, o: s.OneCycleLR(o, 0.1, 14),
    "three_phase": lambda s, o: s.OneCycleLR(o, 0.1, None, 2, 7, anneal_strategy="linear", three_phase=True),
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, patience=1, cooldown=1, min_lr=1e-3),
    "chained": lambda s, o: s.ChainedScheduler([s.ConstantLR(o), s.ExponentialLR(o, 0.9)]),
    "sequential": lambda s, o: s.SequentialLR(o, [s.LinearLR(o), s.CosineAnnealingLR(o, 5), s.StepLR(o, 2)], [3, 9]),
}


def start(lib, dtype="float64"):
    return [
        lib.linspace(-1, 2, 6, dtype=getattr(lib, dtype)).view(shape).clone().requires_grad_()
        for shape in ((2, 3), (3, 2))
    ]


def descend(optimizer, steps):
    """The loss before each step."""

    def closure():
        optimizer.zero_grad()
        loss = sum(
            ((p - 0.3).abs() ** 4 + (p * p.flip(0)).abs() ** 2).sum() for p in optimizer.param_groups[0]["params"]
        )
        loss.backward()
        return loss.detach()

    return [optimizer.step(closure).item() for _ in range(steps)]


def scheduled(lib, name):
    first, second = start(lib)
    optimizer = lib.optim.Adam([{"params": first}, {"params": second, "lr": 0.5}], 0.1)
    return SCHEDULES[name](lib.optim.lr_scheduler, optimizer)


def follow(scheduler, steps):
    """The rates and momenta of each step."""
    seen = []
    for _ in range(steps):
        seen += [x for group in scheduler.optimizer.param_groups for x in (group["lr"], group["betas"][0])]
        scheduler.optimizer.step()
        scheduler.step(*[1.0] * hasattr(scheduler, "patience"))
        seen += scheduler.get_last_lr()
    return seen
