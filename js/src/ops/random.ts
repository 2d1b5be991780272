// Random tensors. A seed gives the same numbers on every back end. Not for cryptography.
import { checked } from "../core/arguments.js";
import { CONTEXT, current, type Context } from "../runtime/context.js";
import { defaultGenerator, DRAWS, SEED, type Generator } from "./generator.js";

export { defaultGenerator, Generator } from "./generator.js";

export const seed = checked("seed", { value: SEED, "context?": CONTEXT },
  (value: number | bigint, context: Context = current()) => defaultGenerator(context).seed(value));
export const uniform = checked<Generator["uniform"]>("uniform", DRAWS.uniform, (...args) => defaultGenerator().uniform(...args));
export const normal = checked<Generator["normal"]>("normal", DRAWS.normal, (...args) => defaultGenerator().normal(...args));
export const integers = checked<Generator["integers"]>("integers", DRAWS.integers, (...args) => defaultGenerator().integers(...args));
export const bits = checked<Generator["bits"]>("bits", DRAWS.bits, (...args) => defaultGenerator().bits(...args));
