// Assertions that work in a page.

export function same(actual, expected) {
  if (String(actual) !== String(expected)) throw new Error(`got ${actual}, expected ${expected}`);
}

/** The tensor's elements are `expected`: a list, or a function of the position. */
export async function holds(tensor, expected, tolerance = 1e-5) {
  const values = await tensor.read();
  const listed = typeof expected !== "function";
  if (listed) same(values.length, expected.length);
  for (let i = 0; i < values.length; i++) {
    const want = listed ? expected[i] : expected(i);
    if (values[i] === want || Object.is(values[i], want)) continue;
    if (Number.isFinite(want) && Math.abs(values[i] - want) <= tolerance * Math.abs(want)) continue;
    throw new Error(`element ${i} is ${values[i]}, expected ${want}`);
  }
}

export async function fails(action, pattern) {
  try {
    await action();
  } catch (error) {
    if (pattern.test(error.message)) return;
    throw error;
  }
  throw new Error(`expected an error like ${pattern}`);
}

export const series = (count, at) => Float32Array.from({ length: count }, (_, i) => at(i));

/** A Q4_0 block with the bits of an f16 scale. */
export const block = (scale, byteAt) => Uint8Array.of(scale & 255, scale >> 8, ...series(16, byteAt));
