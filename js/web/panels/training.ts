// The panels that train the classifier and try it on a drawing.
import * as tw from "tenweft";

import { drawCurve, type Point } from "../charts.js";
import { Classifier, HELD_OUT } from "./classifier.js";
import { setText } from "../dom.js";
import { bindButton, breathe, enqueue } from "../jobs.js";
import { Pad } from "../digits/pad.js";
import { read } from "../read.js";

async function newClassifier(): Promise<Classifier> {
  const table = await tw.loadNpy("digits.npy");
  try {
    return new Classifier(table);
  } finally {
    table.dispose();
  }
}

async function train(classifier: Classifier, steps: number): Promise<void> {
  const points: Point[] = [];
  setText("#accuracy", "");
  setText("#progress", "Compiling kernels…");
  for (let step = 0; step <= steps; step++) {
    const [loss] = await read(classifier.step);
    points.push({ step, loss });
    drawCurve(points, steps);
    setText("#progress", `Step ${step} of ${steps}, loss ${loss.toFixed(3)}`);
    await breathe();
  }
  const [accuracy] = await read(() => classifier.accuracy());
  setText("#accuracy", `${(100 * accuracy).toFixed(1)}% of ${HELD_OUT} held-out digits right`);
}

async function guess(classifier: Classifier | undefined, pixels: Float32Array | undefined): Promise<void> {
  if (!classifier || !pixels) {
    setText("#guess", "?");
    setText("#confidence", classifier ? "Draw a digit." : "Train first, then draw.");
    return;
  }
  const probabilities = await read(() => classifier.probabilities(pixels));
  const best = Math.max(...probabilities);
  setText("#guess", String(probabilities.indexOf(best)));
  setText("#confidence", `${Math.round(100 * best)}% sure, from the 8×8 image on the right.`);
}

export function startTraining(slow: boolean): void {
  let classifier: Classifier | undefined;
  const pad = new Pad(() => enqueue("#drawing", () => guess(classifier, pad.pixels())));
  bindButton("#training", async () => {
    const fresh = await newClassifier();
    classifier?.dispose();
    classifier = fresh;
    await train(fresh, slow ? 30 : 200);
    await guess(fresh, pad.pixels());
  });
}
