"""examples/array_api.py gives the same answers with tenweft as with NumPy in float64."""

import numpy as np

import tenweft as tw
from array_api import DIGITS, kmeans, pca

PIXELS = np.load(DIGITS)[:, :64].astype(np.float64)


def test_kmeans():
    centres, labels = kmeans(tw.asarray(PIXELS, dtype=tw.float32), 10)
    want_centres, want_labels = kmeans(PIXELS, 10)
    assert len(set(want_labels)) == 10
    np.testing.assert_array_equal(np.asarray(labels), want_labels)
    np.testing.assert_allclose(np.asarray(centres), want_centres, rtol=1e-6)


def test_pca():
    components, variances = pca(tw.asarray(PIXELS, dtype=tw.float32), 3)
    want_components, want_variances = pca(PIXELS, 3)
    np.testing.assert_allclose(want_variances, np.linalg.eigvalsh(np.cov(PIXELS.T))[:-4:-1])
    np.testing.assert_allclose(np.asarray(variances), want_variances, rtol=1e-5)
    np.testing.assert_allclose(np.asarray(components), want_components, atol=1e-5)
