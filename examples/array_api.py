"""k-means and PCA, written once against the array API, run on the digits by NumPy and tenweft."""

from pathlib import Path
from typing import Any

import numpy as np

import tenweft as tw

Array = Any  # An array of any library that follows the standard.
DIGITS = Path(__file__).parent / "data" / "digits.npy"


def kmeans(x: Array, k: int, steps: int = 20) -> tuple[Array, Array]:
    """The centres and each row's cluster, starting from the first k rows."""
    xp = x.__array_namespace__()
    centres = x[:k, :]
    for _ in range(steps):
        distances = xp.sum((x[:, None, :] - centres[None, :, :]) ** 2, axis=-1)
        labels = xp.argmin(distances, axis=1)
        members = xp.astype(xp.arange(k)[:, None] == labels[None, :], x.dtype)
        counts = xp.sum(members, axis=1, keepdims=True)
        centres = xp.where(counts > 0, members @ x / xp.clip(counts, min=1), centres)
    return centres, labels


def pca(x: Array, count: int, steps: int = 200) -> tuple[Array, Array]:
    """The leading components, as rows, and their variances, by power iteration with deflation."""
    xp = x.__array_namespace__()
    centred = x - xp.mean(x, axis=0)
    covariance = centred.T @ centred / (x.shape[0] - 1)
    components, variances = [], []
    for _ in range(count):
        v = xp.ones(x.shape[1], dtype=x.dtype)
        for _ in range(steps):
            v = covariance @ v
            v = v / xp.sqrt(xp.vecdot(v, v))
        variance = xp.vecdot(v, covariance @ v)
        covariance = covariance - variance * v[:, None] * v[None, :]
        components.append(v)
        variances.append(variance)
    return xp.stack(components), xp.stack(variances)


def main() -> None:
    pixels = np.load(DIGITS)[:, :64].astype(np.float32)
    for name, x in (("numpy", pixels), ("tenweft", tw.asarray(pixels))):
        print(f"{name:8} cluster sizes {np.bincount(np.asarray(kmeans(x, 10)[1]))}")
        print(f"{name:8} variances     {np.asarray(pca(x, 3)[1]).round(2)}")


if __name__ == "__main__":
    main()
