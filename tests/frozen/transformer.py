"""Trains a one-layer transformer to reverse digits, and tests it on sequences of another seed."""

import tenweft as tw
from tenweft import nn

DIGITS, LENGTH, WIDTH, HEADS, BATCH, STEPS = 6, 4, 16, 2, 32, 60


def initial(generator):
    def matrix(rows, columns):
        return tw.Variable(generator.normal((rows, columns), std=columns**-0.5))

    return {
        "tokens": matrix(DIGITS, WIDTH),
        "places": matrix(LENGTH, WIDTH),
        "attention": {"qkv": matrix(3 * WIDTH, WIDTH), "out": matrix(WIDTH, WIDTH)},
        "mlp": [matrix(2 * WIDTH, WIDTH), matrix(WIDTH, 2 * WIDTH)],
        "gain": tw.Variable(tw.ones(WIDTH)),
        "head": matrix(DIGITS, WIDTH),
    }


def attend(weights, x):
    qkv = tw.reshape(nn.linear(x, weights["qkv"]), (-1, LENGTH, 3, HEADS, WIDTH // HEADS))
    mixed = nn.scaled_dot_product_attention(*tw.unstack(tw.permute_dims(qkv, (2, 0, 3, 1, 4))))
    return nn.linear(tw.reshape(tw.moveaxis(mixed, 1, 2), x.shape), weights["out"])


def logits(params, digits):
    x = nn.embedding(digits, params["tokens"]) + params["places"]
    x += attend(params["attention"], nn.layer_norm(x, (WIDTH,)))
    up, down = params["mlp"]
    x += nn.linear(nn.gelu(nn.linear(nn.layer_norm(x, (WIDTH,)), up)), down)
    return nn.rms_norm(x, (WIDTH,), params["gain"]) @ params["head"].T


def loss(params, digits):
    return nn.cross_entropy(logits(params, digits).mT, digits[:, ::-1])


def accuracy(params):
    digits = tw.random.Generator(2).integers((BATCH, LENGTH), 0, DIGITS)
    return float(tw.mean(tw.argmax(logits(params, digits), axis=-1) == tw.flip(digits, axis=1)))


def main():
    generator = tw.random.Generator(1)
    params = initial(generator)
    optimizer = tw.optim.AdamW(params, lr=0.02, weight_decay=0.0)

    @tw.compile
    def train():
        digits = generator.integers((BATCH, LENGTH), 0, DIGITS)
        value, grads = tw.value_and_grad(loss)(params, digits)
        optimizer.step(grads)
        return value

    first = train().item()
    for step in range(STEPS):
        optimizer.lr = 0.02 * min(1, 2 - 2 * step / STEPS)
        last = train()
    print(f"loss {first:.3f} to {last:.3f}, accuracy {accuracy(params):.3f}")
    assert first > 1.5 and last < 0.1 and accuracy(params) > 0.97


main()
