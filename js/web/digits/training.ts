// The panels that train the classifier and try it on a drawing.
import * as tw from "tenweft";

import { announce, find, setText } from "../ui/dom.js";
import { duration, messageOf } from "../ui/format.js";
import { breathe, inTurn, Panel } from "../ui/panel.js";
import { Classifier, HELD_OUT } from "./classifier.js";
import { drawCurve } from "./curve.js";
import { Pad } from "./pad.js";
import { read } from "./read.js";

async function newClassifier(): Promise<Classifier> {
  const table = await tw.loadNpy("digits.npy");
  try {
    return new Classifier(table);
  } finally {
    table.dispose();
  }
}

async function train(panel: Panel, classifier: Classifier, steps: number, signal: AbortSignal): Promise<void> {
  const losses: number[] = [];
  const start = performance.now();
  panel.say("Compiling kernels…");
  for (let step = 0; step <= steps; step++) {
    signal.throwIfAborted();
    const [loss] = await read(classifier.step);
    losses.push(loss);
    drawCurve(losses, steps);
    panel.say(`Step ${step} of ${steps}, loss ${loss.toFixed(3)}`);
    await breathe();
  }
  const [accuracy] = await read(() => classifier.accuracy());
  panel.say(`${(100 * accuracy).toFixed(1)}% of ${HELD_OUT} held-out digits right, after ${duration(performance.now() - start)}.`);
}

function showGuess(digit: string, caption: string): void {
  setText("#guess", digit);
  setText("#confidence", caption);
}

async function guess(classifier: Classifier | undefined, pixels: Float32Array | undefined): Promise<void> {
  if (!classifier) return showGuess("?", "Train first, then draw.");
  if (!pixels) return showGuess("?", "Draw a digit.");
  const probabilities = await read(() => classifier.probabilities(pixels));
  const best = Math.max(...probabilities);
  const [digit, sure] = [String(probabilities.indexOf(best)), `${Math.round(100 * best)}% sure`];
  showGuess(digit, `${sure}, from the 8×8 image.`);
  announce(`The network sees ${digit}, ${sure}.`);
}

export function startTraining(slow: boolean): void {
  const panel = new Panel(find("#training"));
  const steps = slow ? 30 : 200;
  let trained: Classifier | undefined;

  function guessAgain(): void {
    showGuess("?", "The guess comes when the device is free.");
    inTurn(() => guess(trained, pad.pixels())).catch((error) => showGuess("?", messageOf(error)));
  }

  const pad = new Pad(guessAgain);
  drawCurve([], steps);
  panel.onSubmit(async (signal) => {
    trained?.dispose();
    trained = undefined;
    drawCurve([], steps);
    guessAgain();
    const fresh = await newClassifier();
    try {
      await train(panel, fresh, steps, signal);
      trained = fresh;
    } finally {
      if (!trained) fresh.dispose();
    }
  });
}
