"""Converts Fashion-MNIST from gzipped IDX files to the safetensors file that the examples read.

The data is by Han Xiao, Kashif Rasul and Roland Vollgraf (Zalando Research, MIT licence).
"""

import argparse
import gzip
import json
import struct
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import system_packages

PACKAGE = "dataset-fashion-mnist"
PACKAGE_FOLDER = Path("/usr/share/datasets/fashion-mnist")
FILES = {
    "train_images": "train-images-idx3-ubyte.gz",
    "train_labels": "train-labels-idx1-ubyte.gz",
    "test_images": "t10k-images-idx3-ubyte.gz",
    "test_labels": "t10k-labels-idx1-ubyte.gz",
}
CREDIT = {
    "source": "Fashion-MNIST, https://github.com/zalandoresearch/fashion-mnist",
    "license": "MIT, Copyright (c) 2017 Zalando SE",
}


def read_idx(path: Path) -> NDArray[np.uint8]:
    """An IDX file is a type code, the rank, the big-endian sizes, and then the data."""
    data = gzip.decompress(path.read_bytes())
    if len(data) < 4 or data[:3] != b"\0\0\x08":
        raise ValueError(f"{path} is not an IDX file of bytes")
    shape = struct.unpack_from(f">{data[3]}I", data, 4)
    return np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)


def write_safetensors(path: Path, arrays: dict[str, NDArray[np.uint8]]) -> None:
    entries: dict[str, object] = {"__metadata__": CREDIT}
    end = 0
    for name, array in arrays.items():
        start, end = end, end + array.size
        entries[name] = {"dtype": "U8", "shape": array.shape, "data_offsets": [start, end]}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    parts = [struct.pack("<Q", len(header)), header, *(a.tobytes() for a in arrays.values())]
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")  # so that make never takes half a file for a whole one
    partial.write_bytes(b"".join(parts))
    partial.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--source", type=Path, help=f"the IDX files' folder; else {PACKAGE}")
    args = parser.parse_args()
    if not args.source and not PACKAGE_FOLDER.exists():
        system_packages.install([PACKAGE], "Zalando's Fashion-MNIST images")
    folder = args.source or PACKAGE_FOLDER
    try:
        write_safetensors(args.output, {key: read_idx(folder / f) for key, f in FILES.items()})
    except (OSError, EOFError, ValueError, struct.error) as error:
        sys.exit(f"fashion_data: {error}")


if __name__ == "__main__":
    main()
