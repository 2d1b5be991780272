// A network with one hidden layer, and the digits that it learns from.
import * as tw from "tenweft";

import { sketchRows } from "./sketches.js";

const PIXELS = 64;
const HIDDEN = 128;
const CLASSES = 10;
export const HELD_OUT = 450;

interface Digits {
  images: tw.Tensor;
  labels: tw.Tensor;
}

/** Each row of the table holds 64 pixels from 0 to 16, and then the label. */
function split(rows: tw.Tensor): Digits {
  return {
    images: rows.slice(1, 0, PIXELS).cast("f32").div(16),
    labels: rows.slice(1, PIXELS).squeeze(1).cast("i32"),
  };
}

function forward(images: tw.Value, [w1, b1, w2, b2]: tw.Value[]): tw.Tensor {
  return tw.nn.linear(tw.nn.linear(images, w1, b1).relu(), w2, b2);
}

function loss(parameters: tw.Tensor[], { images, labels }: Digits): tw.Tensor {
  return tw.nn.crossEntropy(forward(images, parameters), labels, { labelSmoothing: 0.1 });
}

export class Classifier {
  readonly #known: Digits;
  readonly #heldOut: Digits;
  readonly #parameters: tw.Variable[];
  readonly #optimizer: tw.optim.AdamW;
  /** Queues one step over all the known digits, and gives its loss. */
  readonly step: tw.Compiled<tw.Tensor>;

  constructor(table: tw.Tensor) {
    const random = new tw.random.Generator(0);
    [this.#heldOut, this.#known] = tw.scope(() => {
      const shuffled = table.take(random.uniform([table.shape[0]]).argsort());
      const known = tw.concat([shuffled.slice(0, HELD_OUT).cast("f32"), tw.tensor(sketchRows())]);
      return [split(shuffled.slice(0, 0, HELD_OUT)), split(known)];
    });
    tw.evaluate(this.#known.images, this.#known.labels);
    this.#parameters = [[HIDDEN, PIXELS], [HIDDEN], [CLASSES, HIDDEN], [CLASSES]].map((shape) =>
      tw.scope(() => tw.variable(random.normal(shape, { std: 0.1 }))),
    );
    random.dispose();
    this.#optimizer = new tw.optim.AdamW(this.#parameters, { lr: 0.02 });
    this.step = tw.compile(() => {
      const [value, grads] = tw.valueAndGrad(loss)(this.#parameters, this.#known);
      this.#optimizer.step(grads);
      return value;
    });
  }

  /** The share of the held-out digits that it gets right. */
  accuracy(): tw.Tensor {
    const { images, labels } = this.#heldOut;
    return forward(images, this.#parameters).argmax(1).equal(labels).cast("f32").mean();
  }

  probabilities(pixels: Float32Array): tw.Tensor {
    return forward(tw.tensor(pixels, { shape: [1, PIXELS] }), this.#parameters).softmax();
  }

  dispose(): void {
    const data = [...Object.values(this.#known), ...Object.values(this.#heldOut)];
    for (const part of [this.step, this.#optimizer, ...this.#parameters, ...data]) part.dispose();
  }
}
