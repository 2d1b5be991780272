"""Downloads a language model from the Hugging Face hub into its cache, and prints the folder."""

import argparse
import sys
from pathlib import Path

from huggingface_hub import errors, snapshot_download


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="such as HuggingFaceTB/SmolLM2-135M-Instruct, or a path")
    name = parser.parse_args().name
    if Path(name).exists():
        print(name)
        return
    try:
        folder = snapshot_download(
            name,
            allow_patterns=["*.json", "*.jinja", "model*.safetensors", "tokenizer.model"],
            ignore_patterns=["*/*"],
        )
    except (OSError, errors.HFValidationError) as error:
        sys.exit(f"cannot download {name}: {error}")
    print(folder)


if __name__ == "__main__":
    main()
