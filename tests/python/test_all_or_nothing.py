"""A step, an assignment or a compiled call that fails leaves every variable as it was."""

import gc

import numpy as np
import pytest

import tenweft as tw

RNG = np.random.default_rng(0)
X = RNG.normal(size=(8, 5)).astype(np.float32)
GOOD, BAD = [0, 1, 2, 0, 1, 2, 0, 1], [0, 1, 2, 0, 7, 2, 0, 1]


def computed(values):
    """Integers whose range the host does not know."""
    return tw.astype(tw.asarray(values, dtype=tw.float32), tw.int32)


class Trainer:
    def __init__(self, mode, dtype=tw.float32):
        weight = np.linspace(-1, 1, 15, dtype=np.float32).reshape(3, 5)
        self.params = {
            "w": tw.Variable(tw.asarray(weight, dtype=dtype)),
            "b": tw.Variable(tw.zeros(3, dtype=dtype)),
        }
        self.optimizer = tw.optim.AdamW(self.params, lr=0.1)
        self.generator = tw.random.Generator(1)
        self.calls, self.mode = tw.Variable(tw.zeros(())), mode
        options = {"integers": {"labels": range(3)}} if mode == "declared" else {}
        self.step = self.eager if mode == "eager" else tw.compile(self.recorded, **options)

    def eager(self, x, labels):
        def loss(p):
            return tw.nn.cross_entropy(tw.nn.linear(x, p["w"], p["b"]), labels)

        value, grads = tw.value_and_grad(loss)(self.params)
        self.optimizer.step(grads)
        return value

    def recorded(self, x, labels):
        self.calls += 1
        return self.eager(x + self.generator.normal(x.shape), labels)

    def tree(self):
        extra = [self.calls, self.generator.state]
        return {"model": self.params, "optimizer": self.optimizer.state(), "extra": extra}

    def state(self):
        variables = [*self.params.values(), *self.optimizer.state().values(), *self.tree()["extra"]]
        return [tw.astype(v, tw.float32).tolist() for v in variables]

    def run(self, labels):
        return self.step(tw.asarray(X), computed(labels))


MODES = ["eager", "compiled", "declared"]


@pytest.mark.parametrize("dtype", [tw.float32, tw.bfloat16])
@pytest.mark.parametrize("mode", MODES)
def test_a_bad_label_costs_one_step(mode, dtype, tmp_path):
    trainer, reference = Trainer(mode, dtype), Trainer(mode, dtype)
    for _ in range(2):
        before = trainer.state()
        with pytest.raises(IndexError, match="out of range"):
            float(trainer.run(BAD))
        assert trainer.state() == before
        assert float(trainer.run(GOOD)) == float(reference.run(GOOD))
        assert trainer.state() == reference.state() != before
    tw.save_checkpoint(tmp_path / "c.safetensors", trainer.tree())


@pytest.mark.parametrize("mode", MODES)
def test_the_error_stays_with_a_loss_that_is_held(mode):
    trainer, reference = Trainer(mode), Trainer(mode)
    bad, good = trainer.run(BAD), trainer.run(GOOD)
    assert float(good) == float(reference.run(GOOD))
    assert trainer.state() == reference.state()
    with pytest.raises(IndexError):
        float(bad)


@pytest.mark.parametrize("later_steps", [1, 150])
@pytest.mark.parametrize("mode", MODES)
def test_a_skipped_step_that_nobody_read_is_reported_once(mode, later_steps, tmp_path):
    trainer, reference = Trainer(mode), Trainer(mode)
    trainer.run(BAD)
    for _ in range(later_steps):
        loss = trainer.run(GOOD)
        reference.run(GOOD)
    tw.save_checkpoint(tmp_path / "c.safetensors", trainer.tree())
    assert float(tw.ones(()) + 1) == 2
    with pytest.raises(IndexError, match="earlier update .* skipped"):
        float(loss)
    assert np.isfinite(float(loss))
    assert trainer.state() == reference.state()


def test_a_declared_program_takes_labels_from_the_host_and_the_device():
    trainer, reference = Trainer("declared"), Trainer("declared")
    for labels in (tw.asarray(GOOD), computed(GOOD), tw.asarray(GOOD)):
        found = trainer.step(tw.asarray(X), labels)
        assert float(found) == pytest.approx(float(reference.step(tw.asarray(X), tw.asarray(GOOD))))


def put(v, at):
    v[at] = tw.ones((1, 2)) * 5


WRITES = {
    "assign": lambda v, at: v.assign(tw.take(v, at, axis=0) + 1),
    "rows": lambda v, at: v.assign_rows(at, tw.ones((1, 2)) * 5),
    "items": put,
    "total": lambda v, at: v.assign(v + tw.astype(tw.sum(tw.concat([at, at]) * 2**27), v.dtype)),
}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("dtype", [tw.float32, tw.float16, tw.uint8])
@pytest.mark.parametrize("name", WRITES)
def test_a_bad_assignment_is_skipped(name, dtype, compiled):
    start = np.arange(8).reshape(4, 2)
    v, twin = (tw.Variable(tw.asarray(start, dtype=dtype)) for _ in range(2))
    write = lambda at: WRITES[name](v, at)  # noqa: E731
    write = tw.compile(write) if compiled else write
    write(computed([9]))
    with pytest.raises((IndexError, ValueError), match="skipped"):
        float(tw.sum(v))
    assert v.tolist() == start.tolist()
    write(computed([0 if name == "total" else 2]))
    WRITES[name](twin, tw.asarray([0 if name == "total" else 2]))
    assert v.tolist() == twin.tolist()


def test_each_variable_reports_its_own_skipped_assignment():
    table = tw.arange(3.0)
    variables = [tw.Variable(tw.zeros(1)) for _ in range(3)]
    for v, index in zip(variables, [5, 1, 6], strict=True):
        v.assign(table[computed([index])])
    assert variables[1].tolist() == [1]
    for v in variables[::2]:
        with pytest.raises(IndexError):
            v.tolist()
        assert v.tolist() == [0]


def test_a_fault_after_a_write_undoes_it():
    cache, table = tw.Variable(tw.zeros(4)), tw.arange(3.0)

    @tw.compile
    def step(row):
        cache.assign_rows(1, row)
        return table[tw.astype(tw.sum(cache), tw.int32)]

    assert float(step(tw.asarray([2.0]))) == 2
    with pytest.raises(IndexError):
        float(step(tw.asarray([9.0])))
    assert cache.tolist() == [0, 2, 0, 0]


@pytest.mark.parametrize("compiled", [False, True])
def test_a_checked_write_stays_in_place(compiled):
    device = tw.open_device()
    cache = tw.Variable(tw.asarray(np.zeros((1024, 256), np.float32), device=device))
    write = lambda at: cache.assign_rows(at, tw.ones((1, 256), device=device))  # noqa: E731
    write = tw.compile(write) if compiled else write
    for position in range(3):
        write(tw.astype(tw.asarray(float(position), device=device), tw.int32))
        tw.eval(cache)
    assert float(tw.sum(cache)) == 3 * 256
    assert tw.stats(device)["bytes_peak"] < 1.2 * 2**20


@pytest.mark.parametrize("compiled", [False, True])
def test_a_step_without_memory_changes_nothing(compiled):
    device = tw.open_device()
    weight = tw.Variable(tw.asarray(np.zeros(1 << 16, np.float32), device=device))
    optimizer = tw.optim.SGD([weight], lr=1, momentum=0.9)
    step = lambda grad: optimizer.step([grad])  # noqa: E731
    step = tw.compile(step) if compiled else step
    grad = tw.asarray(np.ones(1 << 16, np.float32), device=device)
    gc.collect()
    tw.set_memory_budget(tw.stats(device)["bytes_live"] + 4096, device)
    with pytest.raises(MemoryError):
        step(grad)
    tw.set_memory_budget(0, device)
    assert (float(weight[0]), int(optimizer.state()["step"])) == (0, 0)
    step(grad)
    assert float(weight[0]) == -1


def random_program(rng, count):
    """Reads and writes of `count` variables, some of which rest on the input `at`."""
    moves = [
        lambda v, w, at: v.assign(v * 0.5 + w),
        lambda v, w, at: v.assign(w),
        lambda v, w, at: v.assign(2),
        lambda v, w, at: v.assign(w @ v.T / 8),
        lambda v, w, at: v.assign(tw.sort(w, axis=0)),
        lambda v, w, at: v.assign(v + tw.take(w, at, axis=0)),
        lambda v, w, at: v.assign_rows(1, w[:2] + 1),
        lambda v, w, at: v.assign_rows(at, w[-1:]),
        lambda v, w, at: v.__setitem__(at, w[:1] - 1),
        lambda v, w, at: v.__setitem__((0, 1), 3),
    ]
    plan = rng.integers([len(moves), count, count], size=(rng.integers(1, 7), 3))
    late = rng.integers(2)

    def program(variables, at):
        for move, v, w in plan:
            moves[move](variables[v], variables[w], at)
        # With `late`, the check itself has to wait for the writes.
        index = at + tw.astype(tw.isnan(tw.sum(variables[0])), tw.int32) if late else at
        return tw.take(variables[-1], index, axis=0)

    return program


@pytest.mark.parametrize("seed", range(24))
def test_a_random_program_makes_all_its_assignments_or_none(seed):
    rng = np.random.default_rng(seed)
    program, start = random_program(rng, 3), rng.integers(-3, 4, (3, 4, 4)).astype(np.float32)
    ours, theirs = ([tw.Variable(tw.asarray(x)) for x in start] for _ in range(2))
    compiled = tw.compile(
        lambda at: program(ours, at), integers={"at": range(4)} if seed % 2 else {}
    )
    for at in (1, 9, 2, -7, 3):
        result = compiled(computed([at]))
        if 0 <= at < 4:
            np.testing.assert_allclose(result, program(theirs, tw.asarray([at])), rtol=1e-5)
        else:
            with pytest.raises(IndexError):
                np.asarray(result)
        np.testing.assert_allclose(tw.stack(ours), tw.stack(theirs), rtol=1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_a_batch_that_is_held_hides_no_skipped_step(mode):
    trainer = Trainer(mode)
    x = tw.take(tw.asarray(X), computed([9] * 8), axis=0)
    trainer.step(x, tw.asarray(GOOD))
    with pytest.raises(IndexError, match="skipped"):
        trainer.state()


@pytest.mark.parametrize("mode", MODES)
def test_another_error_hides_no_skipped_step(mode):
    trainer = Trainer(mode)
    trainer.run(BAD)
    with pytest.raises(IndexError):
        tw.ones(2)[computed([5])].tolist()
    with pytest.raises(IndexError, match="skipped"):
        trainer.state()


def test_a_good_assignment_mends_a_variable_that_began_faulty():
    table = tw.arange(3.0)
    v = tw.Variable(table[computed([5])])
    v.assign(table[computed([2])])
    assert v.tolist() == [2]


def test_a_batch_that_does_not_fit_leaves_nothing_behind(tmp_path):
    device = tw.open_device()
    weight, mean, variance = (
        tw.Variable(tw.asarray(x, dtype=tw.float32, device=device))
        for x in (np.ones((512, 256)), np.zeros(512), np.ones(512))
    )
    optimizer = tw.optim.SGD(weight, lr=0)

    def step(rows):
        x = tw.asarray(np.ones((rows, 256), np.float32), device=device)

        def loss(w):
            return tw.mean(tw.nn.batch_norm(tw.nn.linear(x, w), mean, variance, training=True) ** 3)

        optimizer.step(tw.grad(loss)(weight))

    tw.set_memory_budget(12 << 20, device)
    with pytest.raises(MemoryError):
        step(11_000)
    tw.save_checkpoint(tmp_path / "c.safetensors", [weight, mean, variance])
    step(1000)
    assert float(mean[0]) == pytest.approx(25.6)


def test_an_assignment_that_does_not_fit_is_undone(tmp_path):
    device = tw.open_device()
    v, other = (tw.Variable(tw.ones((), device=device)) for _ in range(2))
    x = tw.ones((2048, 4), device=device)
    tw.set_memory_budget(8 << 20, device)
    both = [v, other]
    for use in (v.tolist, lambda: tw.save_checkpoint(tmp_path / "c.safetensors", both)):
        before = float(v)
        v += 1
        v += tw.mean(tw.sort(x @ x.T))
        v *= 2
        other += 1
        with pytest.raises(MemoryError, match="undone"):
            use()
        use()
        assert float(v) == float(other) == before + 1
