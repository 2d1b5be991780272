"""Memory follows live data, in loops that never read and over many recordings."""

import numpy as np
import pytest

import tenweft as tw

MIB = 2**20


@pytest.fixture
def device():
    return tw.open_device()


def peak(device):
    return tw.stats(device)["bytes_peak"] / MIB


@pytest.mark.parametrize("kind", [tw.Variable, tw.asarray])
def test_a_moving_average_of_uploads(device, kind):
    ema = kind(tw.zeros(MIB // 4, device=device))
    for _ in range(300):
        ema *= 0.99
        ema += 0.01 * tw.asarray(np.ones(MIB // 4, np.float32), device=device)
    assert float(ema[0]) == pytest.approx(1 - 0.99**300, rel=1e-4)
    assert peak(device) < 48


def test_a_budget_is_met_by_evaluating_early(device):
    tw.set_memory_budget(10 * MIB, device)
    total = tw.zeros((), device=device)
    for _ in range(50):
        total += tw.sum(tw.asarray(np.ones(MIB // 4, np.float32), device=device))
    assert float(total) == 50 * MIB // 4


@pytest.mark.parametrize("as_list", [False, True])
def test_losses_that_are_kept_unread(device, as_list):
    weight = tw.Variable(tw.zeros(MIB // 4, device=device))
    optimizer = tw.optim.SGD(weight, lr=0.25)
    total, losses = 0, []
    for _ in range(200):
        loss, grad = tw.value_and_grad(lambda w: tw.sum((w - 1) ** 2))(weight)
        optimizer.step(grad)
        if as_list:
            losses.append(loss)
        else:
            total += loss
    assert float(total + sum(losses)) == pytest.approx(MIB / 4 * 4 / 3, rel=1e-4)
    assert peak(device) < 48


def test_a_tensor_that_grows_by_rows(device):
    x = row = tw.asarray(np.ones((1, 256), np.float32), device=device)
    for _ in range(999):
        x = tw.concat([x, row])
    assert float(tw.sum(x)) == 256_000
    assert peak(device) < 4


def test_a_chain_of_small_ops_is_evaluated_on_the_way():
    device = tw.open_device("cpu")
    x = tw.asarray([0.0], device=device)
    for _ in range(200_000):
        x = x + 1
    assert tw.stats(device)["dispatches"] > 0
    assert float(x[0]) == 200_000


def test_a_large_temporary_is_never_stored(device):
    """Nor does a gradient lose the history that it needs."""

    def loss(w):
        total = 0
        for _ in range(40):
            total += tw.sum(w * tw.asarray(np.ones(MIB // 4, np.float32), device=device))
        return total

    assert float(tw.grad(loss)(tw.ones((), device=device))) == 10 * MIB
    line = tw.asarray(np.ones(MIB, np.float32), device=device) + 1
    plane = line[:, None] * line[None, :]
    del line
    for _ in range(3):
        assert float((tw.asarray(np.ones(8 * MIB, np.float32), device=device) + 1)[0]) == 2
    assert float(plane[1, 1]) == 4


def attend(x):
    return tw.sum(tw.nn.softmax(x @ x.T, -1) @ x)


def test_recordings_share_their_working_memory(device):
    compiled = tw.compile(attend)
    tw.set_memory_budget(6 * MIB, device)
    for length in [*range(256, 768, 16), 256, 752]:
        x = tw.asarray(np.ones((length, 4), np.float32), device=device)
        assert float(compiled(x)) == pytest.approx(4 * length, rel=1e-4)


def test_an_idle_recording_gives_way(device):
    compiled, x = tw.compile(attend), tw.asarray(np.ones((1024, 4), np.float32), device=device)
    tw.set_memory_budget(12 * MIB, device)
    for _ in range(2):
        assert float(compiled(x)) == pytest.approx(4096, rel=1e-4)
        assert float(tw.asarray(np.ones(11 * MIB // 4, np.float32), device=device)[0]) == 1


def test_the_constants_of_idle_recordings_give_way(device):
    @tw.compile
    def masked(x):
        return tw.sum(x * tw.asarray(np.tri(x.shape[0], dtype=np.float32), device=device))

    tw.set_memory_budget(8 * MIB, device)
    for n in range(500, 520):
        assert float(masked(tw.ones(n, device=device))) == n * (n + 1) / 2


def test_many_small_results_of_small_batches(device):
    tw.set_memory_budget(4 * MIB, device)
    means = [tw.mean(tw.asarray(np.ones(3072, np.float32), device=device)) for _ in range(600)]
    assert float(means[0] + means[-1]) == 2
