// Dawn's dialect of matrix units, under Node, on the software Vulkan driver that set-up installs.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import * as tw from "../dist/index.js";
import { series } from "./checks/expect.mjs";

process.env.VK_DRIVER_FILES = fileURLToPath(new URL("../../.tools/lavapipe/share/vulkan/icd.d/lvp_icd.x86_64.json", import.meta.url));
const { create } = await import("webgpu");
const gpu = create(["enable-dawn-features=allow_unsafe_apis,use_vulkan_memory_model"]);
const context = await tw.init({ device: "gpu", gpu });
after(() => context.close());

/** Sixteenths from -1 to 1: f16 holds them, and f32 the sums of their products. */
const wave = (step) => (i) => (((i * step) % 31) - 15) / 16;
const count = (shape) => shape.reduce((a, b) => a * b);
const halves = (shape, at) => tw.tensor(series(count(shape), at), { shape }).cast("f16");
const sum = (length, term) => Array.from({ length }, (_, i) => term(i)).reduce((a, b) => a + b);

const HALF_ULP = 2 ** -11;
const roundedToHalf = (want) => HALF_ULP * Math.abs(want);

async function holdsOnUnits(y, expected, slack) {
  assert.match(tw.wgsl(y), /subgroupMatrixMultiplyAccumulate/);
  (await y.read()).forEach((got, i) => {
    const want = expected(i);
    assert.ok(Math.abs(got - want) <= slack(want), `element ${i} is ${got}, expected ${want}`);
  });
}

async function stored(...tensors) {
  await tw.evaluate(...tensors);
  return tensors;
}

test("the device has matrix units", () => {
  assert.ok(context.info.hasMatrixUnits, context.info.matrixNote);
});

// Each shader takes seconds to compile here. The C tests have the other shapes and formats, in the other dialect.
test("a ragged f16 product of transposes", async () => {
  const [rows, depth, columns] = [67, 45, 35];
  const [left, right] = [wave(7), wave(11)];
  const [a, b] = await stored(halves([depth, rows], left), halves([columns, depth], right));
  const expected = (i) => sum(depth, (k) => left(k * rows + Math.floor(i / columns)) * right((i % columns) * depth + k));
  await holdsOnUnits(a.permute([1, 0]).matmul(b.permute([1, 0])), expected, roundedToHalf);
});

test("a padded convolution", async () => {
  const [channels, side, filters] = [4, 11, 19];
  const [image, weight] = [wave(7), wave(11)];
  const [x, w] = await stored(halves([1, channels, side, side], image), halves([filters, channels, 3, 3], weight));
  const expected = (i) => sum(channels * 9, (tap) => {
    const [row, column] = [Math.floor(i / side) % side + Math.floor(tap / 3) % 3 - 1, i % side + tap % 3 - 1];
    if (Math.min(row, column) < 0 || Math.max(row, column) >= side) return 0;
    return image((Math.floor(tap / 9) * side + row) * side + column) * weight(Math.floor(i / side ** 2) * channels * 9 + tap);
  });
  await holdsOnUnits(tw.nn.conv2d(x, w, { padding: 1 }), expected, roundedToHalf);
});

test("a product with Q4_0 in half precision", async (t) => {
  context.configure({ precision: "half" });
  t.after(() => context.configure({ precision: "full" }));
  const [rows, depth, columns] = [35, 160, 37];
  // Scales of 1 and 2 keep every weight and sum exact.
  const byteAt = (_, i) => [0, 0x3c + 4 * (Math.floor(i / 18) % 2)][i % 18] ?? Math.imul(i, 0x9e3779b1) >>> 24;
  const w = tw.fromBytes(Uint8Array.from({ length: (columns * depth / 32) * 18 }, byteAt), "q4_0", [columns, depth]);
  const [weights, x] = [await w.read(), series(rows * depth, wave(7))];
  const expected = (i) => sum(depth, (k) => x[Math.floor(i / columns) * depth + k] * weights[(i % columns) * depth + k]);
  await holdsOnUnits(tw.nn.linear(tw.tensor(x, { shape: [rows, depth] }), w), expected, () => 0);
});

test("causal attention", async () => {
  const [heads, length, depth] = [2, 70, 32];
  const [query, key, value] = [7, 11, 17].map(wave);
  const [q, k, v] = await stored(...[query, key, value].map((at) => halves([heads, length, depth], at)));
  const expected = (i) => {
    const row = Math.floor(i / depth);
    const first = row - row % length;
    const weight = (j) => Math.exp(sum(depth, (d) => query(row * depth + d) * key((first + j) * depth + d)) / Math.sqrt(depth));
    const seen = row - first + 1;
    return sum(seen, (j) => weight(j) * value((first + j) * depth + i % depth)) / sum(seen, weight);
  };
  // No value passes 1. The softmax's weights and their total are rounded to f16, and so is the result.
  await holdsOnUnits(tw.nn.scaledDotProductAttention(q, k, v, { causal: true }), expected, () => 3 * HALF_ULP);
});

for (const dropoutP of [0, 0.25]) test(`the gradient of attention with a dropout of ${dropoutP} is that in f32, but for rounding`, async (t) => {
  const inputs = await stored(...[7, 11, 17].map((step) => tw.tensor(series(40 * 4, wave(step)), { shape: [1, 40, 4] })));
  const options = () => ({ causal: true, dropoutP, generator: new tw.random.Generator(7) });
  const loss = (x) => tw.nn.scaledDotProductAttention(...x, options()).mul(inputs[0]).sum();
  const gradient = () => tw.grad(loss)(inputs).reduce((a, b) => a.add(b));
  const want = await gradient().read();
  context.configure({ precision: "half" });
  t.after(() => context.configure({ precision: "full" }));
  const largest = Math.max(...want.map(Math.abs));
  await holdsOnUnits(gradient(), (i) => want[i], () => 4 * HALF_ULP * largest);
});
