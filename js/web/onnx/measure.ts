// Runs a model until its time is known.
import * as tw from "tenweft";

import { formatElements } from "../ui/format.js";
import { breathe } from "../ui/panel.js";

const MAX_RUNS = 21;
const BUDGET_MS = 1000;

export interface Output {
  shape: number[];
  values: string;
}

export interface Measurement {
  /** In the order of the model's outputs. */
  outputs: Output[];
  firstMs: number;
  /** Of the runs after the first. */
  medianMs: number;
  runs: number;
  profile: tw.Profile;
}

/** From inputs on the host to outputs on the host. */
async function runOnce(model: tw.onnx.Model, inputs: tw.onnx.Inputs, signal: AbortSignal): Promise<{ outputs: Output[]; ms: number }> {
  await breathe();
  signal.throwIfAborted();
  const start = performance.now();
  const byName = await model.run(inputs);
  const tensors = model.outputs.map(({ name }) => byName[name]);
  try {
    const elements = await Promise.all(tensors.map((tensor) => tensor.read()));
    const ms = performance.now() - start;
    return { ms, outputs: tensors.map(({ shape, dtype }, i) => ({ shape, values: formatElements(elements[i], dtype) })) };
  } finally {
    for (const tensor of tensors) tensor.dispose();
  }
}

export async function measure(model: tw.onnx.Model, inputs: tw.onnx.Inputs, signal: AbortSignal): Promise<Measurement> {
  const run = () => runOnce(model, inputs, signal);
  const { outputs, ms: firstMs } = await run();
  const times: number[] = [];
  const end = performance.now() + BUDGET_MS;
  do times.push((await run()).ms);
  while (times.length < MAX_RUNS && performance.now() < end);
  const medianMs = times.sort((a, b) => a - b)[times.length >> 1];
  return { outputs, firstMs, medianMs, runs: times.length, profile: await tw.profile(run) };
}
