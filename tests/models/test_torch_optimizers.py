"""Training with every option of the optimisers, against PyTorch's loop for the same."""

import numpy as np
import pytest
import torch
import transformers

import tenweft as tw

ACCUMULATE, UPDATES = 3, 30
RULES = {"SGD": {"momentum": 0.9, "nesterov": True}, "AdamW": {"betas": (0.8, 0.95)}}
RANDOM = np.random.default_rng(0)
START = {
    name: RANDOM.normal(0, 0.5, shape).astype(np.float32)
    for name, shape in {"embed": (11, 8), "w": (8, 8), "bias": (8,), "fixed": (8,)}.items()
}
BATCHES = [
    (RANDOM.integers(0, 11, 16), RANDOM.integers(0, 11, 16), np.float32(np.inf if n == 25 else 1))
    for n in range(ACCUMULATE * UPDATES)
]


def loss_of(library, losses, p, tokens, labels, factor):
    hidden = library.tanh(p["embed"][tokens] @ p["w"] + p["bias"]) * p["fixed"]
    return losses.cross_entropy(hidden @ p["head"].T, labels) * factor


def in_torch(rule):
    p = {name: torch.tensor(x, requires_grad=name != "fixed") for name, x in START.items()}
    p["head"] = p["embed"]
    groups = [{"params": [p["embed"], p["w"]]}, {"params": p["bias"], "lr": 0.2, "weight_decay": 0}]
    optimizer = getattr(torch.optim, rule)(groups, 0.05, weight_decay=0.1, **RULES[rule])
    schedule = transformers.optimization.get_cosine_with_min_lr_schedule_with_warmup(
        optimizer, 4, UPDATES, min_lr_rate=0.1
    )
    scaler = torch.amp.GradScaler("cpu", growth_interval=5)
    for n, batch in enumerate(BATCHES, 1):
        loss = loss_of(torch, torch.nn.functional, p, *map(torch.tensor, batch))
        scaler.scale(loss / ACCUMULATE).backward()
        if n % ACCUMULATE == 0:
            scaler.unscale_(optimizer)
            norm = torch.nn.utils.clip_grad_norm_([p["embed"], p["w"], p["bias"]], 0.25)
            scaler.step(optimizer)
            scaler.update()
            if norm.isfinite():
                schedule.step()
            optimizer.zero_grad()
    return p, scaler.get_scale(), float(norm)


@pytest.mark.parametrize("wrap", [lambda f: f, tw.compile], ids=["eager", "compiled"])
@pytest.mark.parametrize("rule", RULES)
def test_training_follows_pytorch(rule, wrap):
    p = tw.tree_map(lambda x: tw.Variable(tw.asarray(x)), START)
    p["head"] = p["embed"]
    optimizer = getattr(tw.optim, rule)(
        p,
        0.05,
        weight_decay=0.1,
        groups=[{"params": p["bias"], "lr": 0.2, "weight_decay": 0}],
        frozen=p["fixed"],
        schedule=tw.optim.Schedule(warmup_steps=4, total_steps=UPDATES, final_ratio=0.1),
        accumulate=ACCUMULATE,
        max_grad_norm=0.25,
        loss_scale=tw.optim.LossScale(growth_interval=5),
        **RULES[rule],
    )
    both = optimizer.value_and_grad(lambda *args: loss_of(tw, tw.nn, *args))
    step = wrap(lambda *batch: optimizer.step(both(p, *batch)[1]))
    for batch in BATCHES:
        step(*map(tw.asarray, batch))
    want, scale, norm = in_torch(rule)
    for name, weight in want.items():
        np.testing.assert_allclose(np.asarray(p[name]), weight.detach().numpy(), atol=1e-5)
    assert float(optimizer.state()["loss_scale"]) == scale
    assert float(optimizer.grad_norm()) == pytest.approx(norm, rel=1e-5)
