"""Trains a convolutional network on Fashion-MNIST (Zalando Research, MIT licence).

scripts/fashion_data.py writes the data. Each epoch saves the checkpoint, and a later run goes on
from it until the epochs are done. fashion.c is the same in C, and the two share checkpoints.
"""

import argparse
import math
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tenweft as tw
from tenweft import nn

BATCH = 128
FEATURES = 64 * 7 * 7
PROGRESS_STEPS = 50

Parameters = Mapping[str, tw.Tensor]
Step = Callable[[tw.Tensor], tw.Tensor]


class Model:
    def __init__(self) -> None:
        self.generator = tw.random.Generator(0)
        self.epoch = tw.Variable(tw.asarray(0))
        self.parameters: dict[str, tw.Variable] = {}
        self.statistics: dict[str, tw.Variable] = {}
        self.add_block(1, inputs=1, outputs=32)
        self.add_block(2, inputs=32, outputs=64)
        self.add_linear("hidden", inputs=FEATURES, outputs=128)
        self.add_linear("output", inputs=128, outputs=10)
        self.optimizer = tw.optim.AdamW(self.parameters, 1e-3)

    def new_weight(self, *shape: int) -> tw.Variable:
        noise = self.generator.normal(shape)
        return tw.Variable(noise * (1 / math.sqrt(3 * math.prod(shape[1:]))))

    def add_block(self, n: int, inputs: int, outputs: int) -> None:
        self.parameters[f"conv{n}.weight"] = self.new_weight(outputs, inputs, 3, 3)
        self.parameters[f"norm{n}.weight"] = tw.Variable(tw.ones(outputs))
        self.parameters[f"norm{n}.bias"] = tw.Variable(tw.zeros(outputs))
        self.statistics[f"norm{n}.running_mean"] = tw.Variable(tw.zeros(outputs))
        self.statistics[f"norm{n}.running_var"] = tw.Variable(tw.ones(outputs))

    def add_linear(self, name: str, inputs: int, outputs: int) -> None:
        self.parameters[f"{name}.weight"] = self.new_weight(outputs, inputs)
        self.parameters[f"{name}.bias"] = tw.Variable(tw.zeros(outputs))

    def state(self) -> dict[str, object]:
        """What a checkpoint holds."""
        return {
            **self.parameters,
            **self.statistics,
            "generator": self.generator.state,
            "epoch": self.epoch,
            "optimizer": self.optimizer.state(),
        }

    def block(self, n: int, p: Parameters, x: tw.Tensor, training: bool) -> tw.Tensor:
        """The convolution has no bias, as the norm would cancel it."""
        mean, variance = (self.statistics[f"norm{n}.running_{kind}"] for kind in ("mean", "var"))
        x = nn.conv2d(x, p[f"conv{n}.weight"], padding=1)
        x = nn.batch_norm(x, mean, variance, p[f"norm{n}.weight"], p[f"norm{n}.bias"], training)
        return nn.max_pool2d(nn.relu(x), 2)

    def forward(self, p: Parameters, images: tw.Tensor, training: bool) -> tw.Tensor:
        x = tw.astype(images, tw.float32)[:, None, ...] / 255
        x = self.block(2, p, self.block(1, p, x, training), training)
        x = nn.relu(nn.linear(tw.reshape(x, (-1, FEATURES)), p["hidden.weight"], p["hidden.bias"]))
        x = nn.dropout(x, 0.3, training, generator=self.generator)
        return nn.linear(x, p["output.weight"], p["output.bias"])


def compile_step(model: Model, images: tw.Tensor, labels: tw.Tensor) -> Step:
    """The data stays on the device: a step's only input is the numbers of its rows."""

    def loss_of(p: Parameters, rows: tw.Tensor) -> tw.Tensor:
        logits = model.forward(p, tw.take(images, rows, axis=0), training=True)
        return nn.cross_entropy(logits, tw.take(labels, rows))

    def step(rows: tw.Tensor) -> Any:
        loss, grads = tw.value_and_grad(loss_of)(model.parameters, rows)
        model.optimizer.step(grads)
        return loss

    return tw.compile(step)


def train_epoch(model: Model, step: Step, rows: int, epoch: int) -> None:
    order = tw.argsort(model.generator.uniform(rows))
    tw.eval(order)
    model.optimizer.lr = 1e-3 * 0.8**epoch
    steps = rows // BATCH
    for i in range(steps):
        loss = step(order[i * BATCH : (i + 1) * BATCH])
        if i % PROGRESS_STEPS == 0:  # reading the loss waits for the device
            print(f"step {i + 1} of {steps}, loss {float(loss):.3f}", end="\r", file=sys.stderr)
    model.epoch.assign(epoch + 1)


def report(model: Model, images: tw.Tensor, labels: tw.Tensor) -> None:
    rows, right = labels.shape[0], 0
    for i in range(0, rows, BATCH):
        logits = model.forward(model.parameters, images[i : i + BATCH], training=False)
        right += int(tw.sum(tw.argmax(logits, axis=1) == labels[i : i + BATCH]))
    print(f"After epoch {int(model.epoch)}: test accuracy {100 * right / rows:.2f}%", flush=True)


def train(path: Path, checkpoint: Path, epochs: int, rows: int) -> None:
    tensors = tw.load(path)
    if not isinstance(tensors, dict):
        sys.exit(f"{path} holds one tensor, not a data set")
    data = {name: tensor[:rows] for name, tensor in tensors.items()}
    tw.eval(*data.values())
    images, labels = data["train_images"], data["train_labels"]
    print(f"Training on {labels.shape[0]} images, on {labels.device}", flush=True)
    model = Model()
    if checkpoint.exists():
        print(f"Resuming from {checkpoint}")
        tw.load_checkpoint(checkpoint, model.state())
        report(model, data["test_images"], data["test_labels"])
    step = compile_step(model, images, labels)
    for epoch in range(int(model.epoch), epochs):
        train_epoch(model, step, labels.shape[0], epoch)
        tw.save_checkpoint(checkpoint, model.state())
        report(model, data["test_images"], data["test_labels"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("epochs", type=int, nargs="?", default=12)
    parser.add_argument("rows", type=int, nargs="?", default=60000, help="use only the first rows")
    args = parser.parse_args()
    if args.epochs < 1 or args.rows < BATCH:
        parser.error(f"training needs at least 1 epoch and at least {BATCH} rows")
    train(args.data, args.checkpoint, args.epochs, args.rows)


if __name__ == "__main__":
    main()
