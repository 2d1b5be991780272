"""Takes three more steps from checkpoints of step 3, and arrives where unbroken runs did."""

from pathlib import Path

import numpy as np

import tenweft as tw


def resume(name, kind, **options):
    weight, generator = tw.Variable(tw.zeros(4)), tw.random.Generator()
    optimizer = kind([weight], **options)
    state = {"weight": weight, "generator": generator.state, "optimizer": optimizer.state()}
    tw.load_checkpoint(Path(__file__).parent / "data" / name, state)
    for _ in range(3):
        optimizer.step([weight - generator.normal(4)])
    return np.asarray(weight)


adamw = resume("adamw.safetensors", tw.optim.AdamW)
np.testing.assert_allclose(adamw, [0.793047, -1.42398, 2.390124, -3.404373], atol=1e-5)
sgd = resume("sgd.safetensors", tw.optim.SGD, momentum=0.9)
np.testing.assert_allclose(sgd, [0.710344, 0.549259, -1.359862, 0.857783], atol=1e-5)
