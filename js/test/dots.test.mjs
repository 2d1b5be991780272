// WebAssembly has its own loops for products with packed blocks.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as tw from "../dist/index.js";

await tw.init({ device: "cpu" });

// Scales of 1, 4, 16 and 64 and small whole numbers keep every sum exact.
const byteAt = (_, i) => [0, 0x3c + 8 * (Math.floor(i / 18) % 4)][i % 18] ?? Math.imul(i, 0x9e3779b1) >>> 24;

for (const blocks of [1, 8, 11]) {
  test(`1 to 8 rows times Q4_0 rows of ${blocks} blocks`, async () => {
    const [cols, depth] = [37, 32 * blocks];
    const bytes = Uint8Array.from({ length: cols * blocks * 18 }, byteAt);
    const weights = await tw.dequantizeQ4_0(bytes, cols * depth);
    const packed = tw.fromBytes(bytes, "q4_0", [cols, depth]).permute([1, 0]);
    for (let rows = 1; rows <= 8; rows++) {
      const x = Float32Array.from({ length: rows * depth }, (_, i) => (i % 7) - 3);
      const dot = (row, col) =>
        x.subarray(row * depth, (row + 1) * depth).reduce((sum, value, k) => sum + value * weights[col * depth + k], 0);
      const wanted = Float32Array.from({ length: rows * cols }, (_, i) => dot(Math.floor(i / cols), i % cols));
      assert.deepEqual(await tw.tensor(x, { shape: [rows, depth] }).matmul(packed).read(), wanted);
    }
  });
}

// With 127 in each block the step is 1, so rounding takes away the quarters and nothing else.
test("the fast mode rounds activations, and sums the extremes of Q8_0 exactly", async (t) => {
  tw.configure({ int8Activations: true });
  t.after(() => tw.configure({ int8Activations: false }));
  const [cols, depth] = [5, 96];
  const code = (col, k) => [-128, 127][col] ?? (Math.imul(col * depth + k, 0x9e3779b1) >> 24);
  const byte = (_, i) => [0, 0x3c][i % 34] ?? code(Math.floor(i / 102), (Math.floor(i / 34) % 3) * 32 + (i % 34) - 2);
  const packed = tw.fromBytes(Uint8Array.from({ length: cols * 102 }, byte), "q8_0", [cols, depth]).permute([1, 0]);
  const whole = Array.from({ length: depth }, (_, k) => (k % 32 < 8 ? -127 : 126 - 2 * k));
  const x = Float32Array.from(whole, (value) => (value === -127 ? value : value + 0.25));
  const wanted = Float32Array.from({ length: cols }, (_, col) => whole.reduce((sum, v, k) => sum + v * code(col, k), 0));
  const got = tw.tensor(x, { shape: [1, depth] }).matmul(packed);
  assert.deepEqual(await got.read(), wanted);

  const row = tw.tensor(x, { shape: [1, depth] }), compiled = tw.compile((input) => input.matmul(packed));
  compiled(row);
  tw.configure({ int8Activations: false });
  assert.deepEqual(await compiled(row).read(), wanted, "a compiled function keeps its mode");
  assert.notDeepEqual(await row.matmul(packed).read(), wanted);
});
