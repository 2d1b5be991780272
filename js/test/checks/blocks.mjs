// Every block format: its values beside the CPU's, and its products beside sums in double.
import * as tw from "../../dist/index.js";
import { block, fails, holds, same, series } from "./expect.mjs";

// A block's elements and bytes, then where its f16 numbers are.
const FORMATS = {
  q4_0: [32, 18, 0], q4_1: [32, 20, 0, 2], q5_0: [32, 22, 0], q5_1: [32, 24, 0, 2], q8_0: [32, 34, 0],
  q2_k: [256, 84, 80, 82], q3_k: [256, 110, 108], q4_k: [256, 144, 0, 2], q5_k: [256, 176, 0, 2], q6_k: [256, 210, 208],
  iq4_nl: [32, 18, 0], iq4_xs: [256, 136, 0], mxfp4: [32, 17],
};
const [COLUMNS, DEPTH] = [13, 1280];
const ROUNDING = 2 ** -21 * Math.sqrt(DEPTH); // of a running sum in f32

let state = 1;
const randomByte = () => (state = (Math.imul(state, 1664525) + 1013904223) | 0) >>> 24;

/** Its scales are small, and a quarter of those in f16 are subnormal. MXFP4's is a power of two, in the first byte. */
function randomBlocks([elements, size, ...halves]) {
  const isExponent = (i) => halves.includes((i % size) - 1);
  const byteAt = (_, i) => (!halves.length && i % size === 0 ? 112 + (randomByte() % 16) : randomByte() & (isExponent(i) ? 0x8f : 0xff));
  return Uint8Array.from({ length: ((COLUMNS * DEPTH) / elements) * size }, byteAt);
}

async function decodeOnCpu(bytes, dtype) {
  const context = tw.current();
  const cpu = await tw.init({ device: "cpu" });
  const values = await tw.fromBytes(bytes, dtype, [COLUMNS, DEPTH]).read();
  cpu.close();
  tw.use(context);
  return values;
}

/** Each run of 32 starts with 127, so that the fast mode rounds to whole numbers. */
async function checkProduct(w, weights, rows, int8Activations) {
  const x = series(rows * DEPTH, (i) => (i % 32 ? (randomByte() % 200) - 99.625 : 127));
  const used = int8Activations ? x.map(Math.round) : x;
  tw.configure({ int8Activations });
  const got = await tw.tensor(x, { shape: [rows, DEPTH] }).matmul(w.permute([1, 0])).read();
  same(got.length, rows * COLUMNS);
  got.forEach((value, i) => {
    const terms = Array.from({ length: DEPTH }, (_, k) => used[Math.floor(i / COLUMNS) * DEPTH + k] * weights[(i % COLUMNS) * DEPTH + k]);
    const want = terms.reduce((sum, term) => sum + term);
    if (!(Math.abs(value - want) <= ROUNDING * Math.hypot(...terms))) throw new Error(`${rows} rows: ${value}, expected ${want}`);
  });
}

async function checkFormat(dtype) {
  state = 1;
  const bytes = randomBlocks(FORMATS[dtype]);
  const weights = await decodeOnCpu(bytes, dtype);
  const w = tw.fromBytes(bytes, dtype, [COLUMNS, DEPTH]);
  same(w.dtype, dtype);
  same(await w.bytes(), bytes);
  await holds(w.dequantize(), weights, 0);
  const rows = [12, 0, 5];
  await holds(w.take(tw.tensor(rows, { dtype: "i32" }), 0), rows.flatMap((row) => [...weights.subarray(row * DEPTH, (row + 1) * DEPTH)]), 0);
  await checkProduct(w, weights, 2, false);
  await checkProduct(w, weights, 19, false);
  await checkProduct(w, weights, 2, true);
}

export const blocks = {
  ...Object.fromEntries(Object.keys(FORMATS).map((dtype) => [`${dtype} decodes, gathers and multiplies`, () => checkFormat(dtype)])),

  async "quantize gives GGUF's bytes"() {
    const nibbles = await tw.quantize(tw.tensor(series(32, (i) => (i % 16) * 2 - 16)), "q4_0");
    same(await nibbles.bytes(), block(0x4000, (i) => 0x11 * i));
    const ties = await tw.quantize(tw.tensor(series(64, (i) => [127, 0.5, -2.5, 1.25][i % 4]), { shape: [2, 32] }), "q8_0");
    same([ties.dtype, ties.shape], ["q8_0", 2, 32]);
    await holds(ties, (i) => [127, 1, -3, 1][i % 4], 0);
    await fails(() => tw.quantize(tw.ones([256]), "q4_k"), /q4_k.*q4_0 and q8_0/);
    await fails(() => tw.quantize(tw.ones([32, 2]), "q8_0"), /32,2.*multiple of 32/);
    await fails(() => tw.fromBytes(new Uint8Array(144), "q4_k", [8, 32]), /q4_k.*256/);
  },
};
