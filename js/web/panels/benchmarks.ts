// The benchmark panel.
import * as tw from "tenweft";

import { bar, element, find } from "../ui/dom.js";
import { figure } from "../ui/format.js";
import { breathe, Panel } from "../ui/panel.js";

const SAMPLES = 5;
const BATCH_MS = 30;
const MAX_CALLS = 100;

interface Benchmark {
  name: string;
  shape: number[];
  unit: "GFLOP/s" | "GB/s";
  /** The operations, or the bytes read and written, in one call. */
  work: number;
  compute(a: tw.Tensor, b: tw.Tensor): tw.Tensor;
}

interface Result {
  name: string;
  rate: number;
  unit: string;
}

function listBenchmarks(slow: boolean): Benchmark[] {
  const [sides, count] = slow ? [[128, 256], 2 ** 18] : [[1024, 2048], 2 ** 24];
  const product = (n: number): Benchmark => ({
    name: `matmul, ${n}³`, shape: [n, n], unit: "GFLOP/s", work: 2 * n ** 3, compute: tw.matmul,
  });
  const stream = (name: string, arrays: number, compute: Benchmark["compute"]): Benchmark => ({
    name: `${name}, ${(4 * count) / 2 ** 20} MiB`, shape: [count], unit: "GB/s", work: 4 * count * arrays, compute,
  });
  return [
    ...sides.map(product),
    stream("a + b", 3, tw.add),
    stream("tanh(a * b + a) * b", 3, (a, b) => a.mul(b).add(a).tanh().mul(b)),
    stream("sum(a)", 1, (a) => a.sum()),
  ];
}

async function timeBatch(context: tw.Context, run: () => void, calls: number): Promise<number> {
  await breathe();
  const start = performance.now();
  for (let i = 0; i < calls; i++) tw.scope(run);
  await context.synchronize();
  return (performance.now() - start) / calls;
}

/** Calls are batched, since browsers' clocks are coarse and each wait has a cost. */
async function warmMedian(context: tw.Context, run: () => void): Promise<number> {
  await timeBatch(context, run, 1); // compiles
  const calls = Math.min(Math.ceil(BATCH_MS / (await timeBatch(context, run, 1))), MAX_CALLS);
  const times = [];
  for (let i = 0; i < SAMPLES; i++) times.push(await timeBatch(context, run, calls));
  return times.sort((x, y) => x - y)[SAMPLES >> 1];
}

async function measure(context: tw.Context, { name, shape, unit, work, compute }: Benchmark): Promise<Result> {
  const [a, b] = [tw.random.uniform(shape), tw.random.uniform(shape)];
  try {
    tw.evaluate(a, b);
    const ms = await warmMedian(context, () => tw.evaluate(compute(a, b)));
    return { name, unit, rate: work / ms / 1e6 };
  } finally {
    a.dispose();
    b.dispose();
  }
}

function drawBar({ name, rate, unit }: Result, longest: number): HTMLElement {
  const labels = [element("span", [name]), element("b", [`${figure(rate)} ${unit}`])];
  return element("div", [element("p", labels, { className: "spread" }), bar(rate / longest)]);
}

/** Each unit gets a group with a scale of its own. */
function drawBars(results: Result[]): void {
  const groups = [...new Set(results.map(({ unit }) => unit))].map((unit) => {
    const group = results.filter((result) => result.unit === unit);
    const longest = Math.max(...group.map(({ rate }) => rate));
    return element("div", group.map((result) => drawBar(result, longest)));
  });
  find("#bars").replaceChildren(...groups);
}

export function startBenchmarks(context: tw.Context, slow: boolean): void {
  const panel = new Panel(find("#benchmarks"));
  panel.onSubmit(async (signal) => {
    const results: Result[] = [];
    for (const benchmark of listBenchmarks(slow)) {
      signal.throwIfAborted();
      panel.say(`Timing ${benchmark.name}…`);
      results.push(await measure(context, benchmark));
      drawBars(results);
    }
    panel.say(slow ? "Warm medians, at small sizes: this is no real GPU." : "Warm medians on random data.");
  });
}
