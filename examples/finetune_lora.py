"""Fine-tunes a language model on a text file, with LoRA over frozen quantised weights.

    pip install 'tenweft[hub]' tqdm
    python finetune_lora.py book.txt tuned
    tenweft chat tuned

The folder gets a checkpoint now and then, and the merged model at the end. After Ctrl-C or a kill,
the same command goes on as if it had not stopped.
"""

import argparse
import functools
import hashlib
import json
import math
import shutil
import sys
from pathlib import Path
from typing import Any, cast

import numpy as np
from tqdm import tqdm

import tenweft as tw
from tenweft import nn

Tensors = dict[str, tw.Tensor]
Adapters = dict[str, Tensors]  # A and B, by the name of the matrix that B @ A adds to

# What the forward pass below takes for granted. An absent key means the same.
ARCHITECTURE = {
    "model_type": "llama",
    "hidden_act": "silu",
    "rope_type": "default",
    "type": "default",
}
UNSUPPORTED = ("attention_bias", "mlp_bias", "attention_dropout", "rope_scaling")
CHECKPOINT, INDEX = "checkpoint.safetensors", "model.safetensors.index.json"
COPIED = ("tokenizer*", "special_tokens_map.json", "chat_template.*", "generation_config.json")
MODEL_FILES = ("config.json", "model*.safetensors*", *COPIED)
MOST_HELD_OUT_ROWS = 32


class Llama:
    """SmolLM2's architecture. A matrix's adapter starts with B = 0, and so changes nothing."""

    def __init__(self, folder: Path, quantize: str, rank: int, seed: int) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        keys = self.config | (self.config.get("rope_parameters") or {})
        for key, value in keys.items():
            if value != ARCHITECTURE.get(key, value) or (value and key in UNSUPPORTED):
                raise ValueError(f"config.json has {key} = {value!r}, unlike SmolLM2's")
        self.weights: Tensors = {}
        for shard in shards(folder):
            for name, w in cast(Tensors, tw.load(shard)).items():
                in_blocks = w.ndim == 2 and w.shape[1] % 32 == 0
                name = name.removeprefix("model.").removesuffix(".weight")
                self.weights[name] = tw.quantize(w, quantize) if in_blocks else w
        self.depth = keys.get("head_dim") or keys["hidden_size"] // keys["num_attention_heads"]
        turns = keys.get("rope_theta", 1e4) ** -(np.arange(0, self.depth, 2) / self.depth)
        self.frequencies = tw.asarray(turns)
        random = tw.random.Generator(seed)
        self.adapters: Adapters = {
            name: {
                "A": tw.Variable(random.normal((rank, w.shape[1]), std=w.shape[1] ** -0.5)),
                "B": tw.Variable(tw.zeros((w.shape[0], rank))),
            }
            for name, w in sorted(self.weights.items())
            if name.endswith("_proj")
        }

    def norm(self, name: str, x: tw.Tensor) -> tw.Tensor:
        return nn.rms_norm(
            x, x.shape[-1], self.weights[name], self.config.get("rms_norm_eps", 1e-6)
        )

    def layer(self, prefix: str, adapters: Adapters, x: tw.Tensor) -> tw.Tensor:
        rows, length, _ = x.shape

        def linear(name: str, x: tw.Tensor) -> tw.Tensor:
            weight, adapter = self.weights[prefix + name], adapters[prefix + name]
            return nn.linear(x, weight) + nn.linear(nn.linear(x, adapter["A"]), adapter["B"])

        def heads(x: tw.Tensor) -> tw.Tensor:
            return tw.moveaxis(tw.reshape(x, (rows, length, -1, self.depth)), 2, 1)

        y = self.norm(prefix + "input_layernorm", x)
        q, k, v = (heads(linear(f"self_attn.{part}_proj", y)) for part in "qkv")
        q, k = (nn.rotary_embedding(t, tw.arange(length), self.frequencies) for t in (q, k))
        y = nn.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + linear("self_attn.o_proj", tw.reshape(tw.moveaxis(y, 1, 2), (rows, length, -1)))
        y = self.norm(prefix + "post_attention_layernorm", x)
        gated = nn.silu(linear("mlp.gate_proj", y)) * linear("mlp.up_proj", y)
        return x + linear("mlp.down_proj", gated)

    def logits(self, adapters: Adapters, ids: tw.Tensor, remat: bool = False) -> tw.Tensor:
        table = self.weights["embed_tokens"]
        x = tw.astype(nn.embedding(ids, table), tw.float32)
        for i in range(self.config["num_hidden_layers"]):
            prefix = f"layers.{i}."
            own = {name: pair for name, pair in adapters.items() if name.startswith(prefix)}
            layer = functools.partial(self.layer, prefix)
            x = (tw.remat(layer) if remat else layer)(own, x)
        return nn.linear(self.norm("norm", x), self.weights.get("lm_head", table))

    def loss(self, adapters: Adapters, rows: tw.Tensor, remat: bool = False) -> tw.Tensor:
        logits = self.logits(adapters, rows[:, :-1], remat)
        labels = tw.reshape(rows[:, 1:], (-1,))
        return nn.cross_entropy(tw.reshape(logits, (-1, logits.shape[-1])), labels)

    def save_merged(self, source: Path, output: Path) -> None:
        """The adapters add to the quantised weights, as it is those that they were trained on."""
        merged = {}
        for name, weight in self.weights.items():
            if adapter := self.adapters.get(name):
                weight = weight + adapter["B"] @ adapter["A"]
            prefix = "" if name == "lm_head" else "model."
            merged[f"{prefix}{name}.weight"] = tw.astype(weight, tw.float32)
        tw.save(output / "model.safetensors", merged, metadata={"format": "pt"})
        for path in matching(source, *COPIED):
            shutil.copyfile(path, output / path.name)
        config = self.config | {"dtype": "float32", "torch_dtype": "float32"}
        (output / "config.json").write_text(json.dumps(config, indent=2))


def matching(folder: Path, *patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern) if path.is_file()]


def shards(folder: Path) -> list[Path]:
    if (folder / "model.safetensors").exists():
        return [folder / "model.safetensors"]
    places = json.loads((folder / INDEX).read_bytes())["weight_map"]
    return [folder / name for name in sorted(set(places.values()))]


def find_model(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    if Path(name).exists():
        raise ValueError(f"{name} is a file, but the model must be a Hugging Face folder")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=list(MODEL_FILES)))
    except (OSError, ValueError) as error:
        raise OSError(f"{name} is no folder here, and cannot be downloaded: {error}") from None


def read_tokens(args: argparse.Namespace, folder: Path) -> np.ndarray:
    try:
        text = args.text.read_text("utf-8-sig")  # drops a BOM, and turns CRLF into LF
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:  # as UTF-16 has
        raise ValueError(f"{args.text} is not text in UTF-8: save it in that encoding")
    model = tw.llm.load(folder, device="cpu", context_length=1)  # which also checks the folder
    if args.length > model.trained_context_length:
        raise ValueError(f"--length is over the model's {model.trained_context_length} tokens")
    tokens = model.tokenizer.encode(text, parse_special_tokens=args.special_tokens)
    if len(tokens) < (least := 2 * (args.length + 1)):
        raise ValueError(f"{args.text} has {len(tokens)} tokens, but this --length needs {least}")
    return np.array(tokens, np.int32)


def split(tokens: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Every row that training may draw, and rows from the last tenth, which it never sees."""
    count = min(max(len(tokens) // 10 // (length + 1), 1), MOST_HELD_OUT_ROWS)
    seen, held_out = np.split(tokens, [-count * (length + 1)])
    return np.lib.stride_tricks.sliding_window_view(seen, length + 1), held_out.reshape(count, -1)


def describe_run(args: argparse.Namespace, folder: Path, tokens: np.ndarray) -> tw.Variable:
    """All that a run's result depends on, as JSON in a form that a checkpoint can hold."""
    model = hashlib.sha256()
    for path in (folder / "config.json", *shards(folder)):
        model.update(np.memmap(path, mode="r").data)
    options = ("steps", "batch", "length", "rank", "lr", "quantize", "half", "seed")
    run = {"model": model.hexdigest(), "text": hashlib.sha256(tokens.data).hexdigest()}
    run |= {f"--{name}": getattr(args, name) for name in options}
    return tw.Variable(tw.asarray(list(json.dumps(run).encode()), dtype=tw.uint8))


def resume(output: Path, state: dict[str, Any]) -> None:
    """Loads the state from this run's checkpoint, or starts one. It writes over no other model."""
    path = output / CHECKPOINT
    if path.exists():
        stored = cast(Tensors, tw.load(path, names=["run"]))
        before, now = (json.loads(tw.to_bytes(each["run"])) for each in (stored, state))
        if changed := [key for key in now if now[key] != before.get(key)]:
            raise ValueError(f"{path} was made with another {', '.join(changed)}: use a new folder")
        tw.load_checkpoint(path, state)
    elif taken := matching(output, *MODEL_FILES):
        raise ValueError(f"{taken[0]} would be overwritten: use a new folder")
    else:
        output.mkdir(parents=True, exist_ok=True)
        tw.save_checkpoint(path, state)


def finetune(args: argparse.Namespace) -> Llama:
    folder = find_model(args.model)
    tokens = read_tokens(args, folder)
    rows, held_out = split(tokens, args.length)
    tw.set_precision("half" if args.half else "full")
    model = Llama(folder, args.quantize, args.rank, args.seed)
    optimizer = tw.optim.AdamW(
        model.adapters,
        args.lr,
        schedule=tw.optim.Schedule(
            warmup_steps=args.steps // 20, total_steps=args.steps, final_ratio=0.1
        ),
        max_grad_norm=1.0,
        loss_scale=tw.optim.LossScale() if args.half else None,
    )
    done, run = tw.Variable(tw.asarray(0)), describe_run(args, folder, tokens)
    state = {"adapters": model.adapters, "optimizer": optimizer.state(), "done": done, "run": run}
    resume(args.output, state)

    @tw.compile
    def step(batch: tw.Tensor) -> Any:
        loss, grads = optimizer.value_and_grad(model.loss)(model.adapters, batch, args.remat)
        optimizer.step(grads)
        done.assign(done + 1)
        return loss

    evaluate = tw.compile(lambda batch: model.loss(model.adapters, batch) * batch.shape[0])

    def report() -> None:
        batches = np.split(held_out, range(args.batch, len(held_out), args.batch))
        loss = sum(float(evaluate(tw.asarray(batch))) for batch in batches) / len(held_out)
        if not math.isfinite(loss):
            raise ValueError(f"the held-out loss is {loss}: try a lower --lr, in a new folder")
        tqdm.write(f"Step {int(done)}: held-out loss {loss:.4f}")

    report()
    first = int(done)
    try:
        with tqdm(range(first, args.steps), initial=first, total=args.steps, unit="step") as bar:
            for i in bar:
                # A batch depends on the step's number alone, so a resumed run draws the same.
                batch = np.random.default_rng([args.seed, i]).integers(len(rows), size=args.batch)
                bar.set_postfix(loss=float(step(tw.asarray(rows[batch]))), refresh=False)
                if (i + 1) % args.save_every == 0 or i + 1 == args.steps:
                    report()
                    tw.save_checkpoint(args.output / CHECKPOINT, state)
    except KeyboardInterrupt:  # A step happens whole or not at all.
        tw.save_checkpoint(args.output / CHECKPOINT, state)
        raise
    model.save_merged(folder, args.output)
    return model


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("text", type=Path, help="a text file in UTF-8")
    parser.add_argument("output", type=Path, help="a folder for the checkpoint and the result")
    for name, default, meaning in (
        ("model", "HuggingFaceTB/SmolLM2-135M-Instruct", "a folder, or a name on the hub"),
        ("steps", 200, "updates in all"),
        ("batch", 4, "rows in a step"),
        ("length", 256, "tokens in a row"),
        ("rank", 8, "of each adapter"),
        ("lr", 1e-3, "the learning rate at its peak"),
        ("save-every", 50, "steps between checkpoints"),
        ("seed", 1, "for the adapters and the batches"),
    ):
        parser.add_argument(
            f"--{name}", type=type(default), default=default, help=f"{meaning} ({default})"
        )
    parser.add_argument(
        "--quantize",
        choices=["q8_0", "q4_0"],
        default="q8_0",
        help="the format of the frozen weights (q8_0)",
    )
    parser.add_argument("--half", action="store_true", help="faster on a GPU with matrix units")
    parser.add_argument("--remat", action="store_true", help="less memory, more time")
    parser.add_argument(
        "--special-tokens", action="store_true", help="read <|im_end|> and such as tokens, not text"
    )
    args = parser.parse_args(arguments)
    for name in ("steps", "batch", "length", "rank", "lr", "save_every"):
        if not getattr(args, name) > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    return args


def main(arguments: list[str]) -> None:
    args = parse(arguments)
    try:
        finetune(args)
    except KeyboardInterrupt:
        sys.exit("Stopped. Run the same command to go on.")
    except MemoryError as error:
        sys.exit(f"{error}. Try --remat, or a smaller --batch in a new folder.")
    except (OSError, ValueError, NotImplementedError) as error:
        sys.exit(str(error))
    print(f"The merged model is in {args.output}")


if __name__ == "__main__":
    main(sys.argv[1:])
