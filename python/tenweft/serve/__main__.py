"""Serves a language model, an embedding model or one of each, with OpenAI's API."""

import argparse
import contextlib
import os
import sys
from pathlib import Path

import tenweft as tw

from ..llm._source import Source

try:
    from ._access import Access
    from ._server import listen, make_server, url_of
    from ._worker import Worker
except ImportError as error:
    sys.exit(f"the server needs its extra: pip install 'tenweft[serve]' ({error})")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tenweft.serve", description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a GGUF file, a folder, or a name on the Hugging Face hub")
    add("--embedder", metavar="FOLDER", help="an embedding model to serve beside MODEL")
    add("--truncate", action="store_true", help="cut texts that are too long to embed")
    add("--name", help="what clients call MODEL (default: its file's name, or its name on the hub)")
    add("--device", help="such as cpu or gpu")
    add("--context", type=int, help="the most tokens in a prompt and its answer")
    add("--quantize", choices=["q8_0", "q4_0"], help="quantise float matrices as they load")
    add("--fast", action="store_true", help="int8 activations and half precision")
    add("--host", default="127.0.0.1", help="any address but loopback needs an API key")
    add("--port", type=int, default=8000, help="0 takes a free one (default: 8000)")
    add("--api-key", help="safer in TENWEFT_API_KEY, which other users cannot see")
    add("--allow-host", action="append", default=[], metavar="NAME", help="a name of this server")
    add("--allow-origin", action="append", default=[], metavar="ORIGIN", help="a page that may ask")
    add("--queue", type=int, default=64, help="the most requests that wait (default: 64)")
    args = parser.parse_args()
    if args.queue < 1:
        parser.error("--queue must be at least 1")
    if not 0 <= args.port < 2**16:
        parser.error("--port must be from 0 to 65535")
    return args


def _name(source: str) -> str:
    """Clients are not told where the files are."""
    return Path(os.path.abspath(source)).name if os.path.exists(source) else source


def _is_embedder(source: str) -> bool:
    """A language model's folder may have ONNX files too, but then beside its own weights."""
    files = Source(source)
    if files.name is not None:
        return False
    if files.find("modules.json"):
        return True
    if files.find("model.safetensors.index.json") or files.find("model.safetensors"):
        return False
    return bool(files.find("onnx/model.onnx") or files.find("model.onnx"))


def _load_model(args: argparse.Namespace) -> object:
    if _is_embedder(args.model):
        for option in ("context", "quantize", "fast"):
            if getattr(args, option):
                raise ValueError(f"--{option} is for a language model, but MODEL embeds")
        return tw.tasks.embedder(args.model, device=args.device)
    model = tw.llm.load(
        args.model, device=args.device, quantize=args.quantize, context_length=args.context
    )
    if args.fast:
        tw.set_int8_activations(True, device=model.device)
        tw.set_precision("half", device=model.device)
    return model


def _load(args: argparse.Namespace) -> dict[str, object]:
    name = args.name or _name(args.model)
    if args.embedder and _name(args.embedder) == name:
        raise ValueError(f"both models are called {name!r}: give MODEL another --name")
    models = {name: _load_model(args)}
    if args.embedder:
        models[_name(args.embedder)] = tw.tasks.embedder(args.embedder, device=args.device)
    return models


def main() -> None:
    args = _parse()
    key = (args.api_key or os.environ.get("TENWEFT_API_KEY", "")).strip()
    try:
        listener = listen(args.host, args.port, bool(key))
        models = _load(args)
    except (OSError, ValueError, RuntimeError, ImportError, MemoryError) as error:
        sys.exit(f"tenweft.serve: {error}")
    origins = [origin.rstrip("/") for origin in args.allow_origin]
    access = Access(key, [args.host, *args.allow_host], origins)
    with contextlib.closing(Worker(args.queue)) as worker:
        server = make_server(models, worker, access, args.truncate)
        print(f"Serving {' and '.join(models)} at {url_of(listener)}", flush=True)
        server.run([listener])


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
