// Random tensors. A seed gives the same numbers on every back end. Not for cryptography.
import { current, type Context } from "./context.js";
import type { Shape } from "./create.js";
import { int64, int64s } from "./marshal.js";
import { scope } from "./resource.js";
import { adopt, type Tensor } from "./tensor.js";
import { Variable } from "./variable.js";

/** A stream of numbers. A compiled function draws fresh ones at each call. */
export class Generator implements Disposable {
  readonly state: Variable;

  constructor(seed: number | bigint = 0, context = current()) {
    this.state = new Variable(context, context.call("generator_new", context.handle, BigInt(seed)));
  }

  /** Starts again from `value`, in functions that are already compiled too. */
  seed(value: number | bigint): void {
    const fresh = new Generator(value, this.state.context);
    this.state.assign(fresh.state);
    fresh.dispose();
  }

  #draw(name: string, shape: Shape, ...rest: bigint[]): Tensor {
    const { context, handle } = this.state;
    return adopt(context, context.call(`random_${name}`, handle, int64s(shape), shape.length, ...rest));
  }

  uniform(shape: Shape, { low = 0, high = 1 } = {}): Tensor {
    return scope(() => this.#draw("uniform", shape).mul(high - low).add(low));
  }

  normal(shape: Shape, { mean = 0, std = 1 } = {}): Tensor {
    return scope(() => this.#draw("normal", shape).mul(std).add(mean));
  }

  /** i32 from `low` up to but without `high`. */
  integers(shape: Shape, low: number, high: number): Tensor {
    return this.#draw("integers", shape, int64(low), int64(high));
  }

  bits(shape: Shape): Tensor {
    return this.#draw("bits", shape);
  }

  dispose(): void {
    this.state.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

const defaults = new WeakMap<Context, Generator>();

/** The generator that the functions below draw from. It starts from the seed 0. */
export function defaultGenerator(context = current()): Generator {
  if (!defaults.has(context)) defaults.set(context, new Generator(0, context));
  return defaults.get(context)!;
}

export const seed = (value: number | bigint, context = current()) => defaultGenerator(context).seed(value);
export const uniform: Generator["uniform"] = (...args) => defaultGenerator().uniform(...args);
export const normal: Generator["normal"] = (...args) => defaultGenerator().normal(...args);
export const integers: Generator["integers"] = (...args) => defaultGenerator().integers(...args);
export const bits: Generator["bits"] = (...args) => defaultGenerator().bits(...args);
