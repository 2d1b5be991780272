// Random tensors. A seed gives the same numbers on every back end. Not for cryptography.
import { checked } from "../core/arguments.js";
import { CONTEXT, current, type Context } from "../runtime/context.js";
import { contextOf } from "../tensor/tensor.js";
import { defaultGenerator, DRAWS, SEED, type Generator } from "./generator.js";

export { defaultGenerator, Generator } from "./generator.js";

/** Seeds a context's default generator. */
export const seed = checked("seed", { value: SEED, "context?": CONTEXT },
  (value: number | bigint, context: Context = current()) => defaultGenerator(context).seed(value));
/** `Generator.uniform`, from the default generator. */
export const uniform = checked<Generator["uniform"]>("uniform", DRAWS.uniform, (...args) => defaultGenerator().uniform(...args));
/** `Generator.normal`, from the default generator. */
export const normal = checked<Generator["normal"]>("normal", DRAWS.normal, (...args) => defaultGenerator().normal(...args));
/** `Generator.integers`, from the default generator. */
export const integers = checked<Generator["integers"]>("integers", DRAWS.integers, (...args) => defaultGenerator().integers(...args));
/** `Generator.bits`, from the default generator. */
export const bits = checked<Generator["bits"]>("bits", DRAWS.bits, (...args) => defaultGenerator().bits(...args));

/** The default generator of the context that a tensor among the arguments has. */
const generatorFor = (operand: unknown) => defaultGenerator(contextOf([operand]));

/** `Generator.bernoulli`, from the default generator. */
export const bernoulli = checked<Generator["bernoulli"]>("bernoulli", DRAWS.bernoulli, (...args) => generatorFor(args[1]?.p).bernoulli(...args));
/** `Generator.categorical`, from the default generator. */
export const categorical = checked<Generator["categorical"]>("categorical", DRAWS.categorical, (...args) => generatorFor(args[0]).categorical(...args));
/** `Generator.permutation`, from the default generator. */
export const permutation = checked<Generator["permutation"]>("permutation", DRAWS.permutation, (...args) => generatorFor(args[0]).permutation(...args));
