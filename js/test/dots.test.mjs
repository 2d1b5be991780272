// WebAssembly has its own loop for products with packed blocks.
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
