"""Padding, norms over groups, look-ups and the losses of each element, against JAX and NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenweft as tw
from jax_oracle import assert_close, assert_matches, reals
from tenweft import nn


@pytest.mark.parametrize(
    ("mode", "theirs"),
    [("constant", "constant"), ("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")],
)
def test_pad(mode, theirs):
    def reference(x):
        if mode == "circular":
            return jnp.pad(x[:, 1:], [(0, 0), (0, 3), (3, 1)], theirs)
        return jnp.pad(x, [(0, 0), (0, 3), (3, 1)], theirs)[:, 1:]

    assert_matches(lambda x: nn.pad(x, (3, 1, -1, 3), mode), reference, reals((2, 4, 5)))


def standardised(x, groups):
    parts = x.reshape(len(x), groups, -1)
    centred = parts - parts.mean(-1, keepdims=True)
    return (centred / (parts.var(-1, keepdims=True) + 1e-5) ** 0.5).reshape(x.shape)


def test_group_norm_and_its_gradients():
    assert_matches(
        lambda x, weight, bias: nn.group_norm(x, 2, weight, bias),
        lambda x, weight, bias: standardised(x, 2) * weight[:, None] + bias[:, None],
        reals((2, 6, 5), 6, 6),
    )


@pytest.mark.parametrize("length", [700, 701, 20000])
def test_long_groups_survive_a_large_mean_and_an_outlier(length):
    x, weight, bias = reals((2, 6, length), 6, 6)
    x += 1e5
    x[1, 0, 0] += 20
    want = standardised(x.astype(np.float64), 2) * weight[:, None] + bias[:, None]
    assert_close(nn.group_norm(tw.asarray(x), 2, tw.asarray(weight), tw.asarray(bias)), want)


@pytest.mark.parametrize("length", [5, 2100])
def test_instance_norm_moves_its_running_statistics(length):
    (x,) = reals((3, 4, length))
    mean, variance = tw.Variable(tw.zeros(4)), tw.Variable(tw.ones(4))
    step = tw.compile(lambda x: nn.instance_norm(x, mean, variance, momentum=0.25))
    assert_close(step(tw.asarray(x)), standardised(x, 4))
    running = x.mean((0, 2)) / 4, 0.75 + x.var(2, ddof=1).mean(0) / 4
    assert_close(tw.stack([mean, variance]), np.stack(running))
    by_running = nn.instance_norm(tw.asarray(x), mean, variance, use_input_stats=False)
    assert_close(by_running, (x - running[0][:, None]) / np.sqrt(running[1][:, None] + 1e-5))


def test_normalize():
    def reference(x):
        return x / jnp.linalg.norm(x, axis=1, keepdims=True)

    assert_matches(nn.normalize, reference, reals((3, 5)))
    x = tw.asarray([[0.0, 0.0], [-1.0, 3.0]])
    assert nn.normalize(x, p=1).tolist() == [[0, 0], [-0.25, 0.75]]
    assert tw.grad(lambda x: tw.sum(nn.normalize(x, eps=0.5)))(x)[0].tolist() == [2, 2]


def test_pixel_shuffle():
    x = tw.reshape(tw.arange(8), (4, 1, 2))
    assert nn.pixel_shuffle(x, 2).tolist() == [[[0, 2, 1, 3], [4, 6, 5, 7]]]


def test_the_padding_row_is_read_but_gets_no_gradient():
    indices, weight = tw.asarray([2, 0, 2, 1, 0]), tw.asarray([[1.0], [2.0], [4.0]])
    total, gradient = tw.value_and_grad(lambda w: tw.sum(nn.embedding(indices, w, -1)))(weight)
    assert (total.item(), gradient.tolist()) == (12, [[2], [1], [0]])


def test_one_hot():
    labels = tw.asarray([2, 0])
    assert nn.one_hot(labels).tolist() == [[0, 0, 1], [1, 0, 0]]
    assert nn.one_hot(labels, 4).tolist() == [[0, 0, 1, 0], [1, 0, 0, 0]]
    with pytest.raises(IndexError):
        nn.one_hot(labels + 1, 3).tolist()
    with pytest.raises(ValueError, match="num_classes"):
        tw.compile(nn.one_hot)(labels)


def test_binary_cross_entropy_with_logits():
    def ours(x, t, weight, positive):
        return nn.binary_cross_entropy_with_logits(x * 200, t, weight, pos_weight=positive) / 200

    def theirs(x, t, weight, positive):
        logs = positive * t * jax.nn.log_sigmoid(x * 200) + (1 - t) * jax.nn.log_sigmoid(-x * 200)
        return -(weight * logs).mean() / 200

    assert_matches(ours, theirs, reals((3, 5)) + reals((3, 5), (3, 1), 5, low=0))


def test_kl_div():
    assert_matches(
        lambda x, t: nn.kl_div(x, t, reduction="batchmean") + nn.kl_div(x, t, log_target=True),
        lambda x, t: (t * (jnp.log(t) - x)).sum() / 3 + (jnp.exp(t) * (t - x)).mean(),
        reals((3, 5), (3, 5), low=0.1),
    )
    assert nn.kl_div(tw.asarray([-np.inf, 0]), tw.asarray([0, 1.0])).item() == 0


def test_smooth_l1_loss():
    assert_matches(
        lambda x, t: nn.smooth_l1_loss(x, t, reduction="none", beta=0.5),
        lambda x, t: jnp.where(abs(x - t) < 0.5, (x - t) ** 2, abs(x - t) - 0.25),
        reals((3, 5), (3, 5)),
    )
    assert nn.smooth_l1_loss(tw.asarray([1.0, -2.0]), tw.zeros(2), beta=0).item() == 1.5


def test_dtypes_and_empty_tensors():
    h = tw.ones((0, 4, 3, 3), dtype=tw.float16)
    results = [nn.group_norm(h, 2), nn.instance_norm(h), nn.normalize(h), nn.pixel_shuffle(h, 1)]
    results += [nn.pad(h, (1, -1), "reflect"), nn.kl_div(h, h, reduction="none")]
    assert {(y.dtype, y.shape) for y in results} == {(tw.float16, h.shape)}


def test_what_is_not_supported_is_refused_by_name():
    x = tw.ones((2, 3))
    with pytest.raises(NotImplementedError, match="max_norm"):
        nn.embedding(tw.asarray([0]), x, max_norm=1.0)
    with pytest.raises(ValueError, match="batchmean"):
        nn.smooth_l1_loss(x, x, reduction="batchmean")
    with pytest.raises(ValueError, match="takes no value"):
        nn.pad(x, (1, 1), "reflect", 3)
