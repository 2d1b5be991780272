// Streams of random numbers.
import { checked, checker, checkMethods, COUNT, either, fields, FINITE, instanceOf, INTEGER, INTEGERS, kind } from "../core/arguments.js";
import * as calls from "../generated/calls.js";
import { CONTEXT, current, type Context } from "../runtime/context.js";
import { zeros, type Shape } from "./create.js";
import { scope } from "../tensor/resource.js";
import { OPERAND, unobserved, VALUE, type Operand, type Tensor, type Value } from "../tensor/tensor.js";
import { Variable } from "../tensor/variable.js";

/** @internal */
export const SEED = kind("an integer of at most 64 bits", (value) =>
  (typeof value === "bigint" || Number.isInteger(value)) && (value as number) >= -(2 ** 63) && (value as number) < 2 ** 64);

/** @internal */
export const DRAWS = {
  uniform: { shape: INTEGERS, "options?": fields({ low: FINITE, high: FINITE }) },
  normal: { shape: INTEGERS, "options?": fields({ mean: OPERAND, std: OPERAND }) },
  integers: { shape: INTEGERS, low: INTEGER, high: INTEGER },
  bits: { shape: INTEGERS },
  bernoulli: { shape: INTEGERS, "options?": fields({ p: OPERAND }) },
  categorical: { logits: VALUE, "options?": fields({ shape: INTEGERS, axis: INTEGER }) },
  permutation: { x: either(COUNT, VALUE), "options?": fields({ axis: INTEGER }) },
};

const checkConstructor = checker("Generator", { "seed?": SEED, "context?": CONTEXT });

/** The f32 just under the one that `value` rounds to. */
function below(value: number): number {
  const float = Float32Array.of(value);
  if (float[0] === 0) return -(2 ** -126); // A GPU may flush anything nearer to zero.
  new Int32Array(float.buffer)[0] -= Math.sign(value);
  return float[0];
}

/** A stream of numbers. A compiled function draws fresh ones at each call. */
export class Generator implements Disposable {
  readonly state: Variable;

  /** Without a seed, it takes one from the system. */
  constructor(seed?: number | bigint, context?: Context);
  constructor(...args: [(number | bigint)?, Context?]) {
    checkConstructor(args);
    const [seed = crypto.getRandomValues(new BigUint64Array(1))[0], context = current()] = args;
    this.state = new Variable(context, context.call("generator_new", context.handle, BigInt(seed)));
  }

  /** Starts again from `value`, in functions that are already compiled too. */
  seed(value: number | bigint): void {
    unobserved(() => {
      const fresh = new Generator(value, this.state.context);
      this.state.assign(fresh.state);
      fresh.dispose();
    });
  }

  /** f32 from `low` up to but without `high`. */
  uniform(shape: Shape, { low = 0, high = 1 } = {}): Tensor {
    if (low > high) throw new RangeError(`uniform: low is ${low}, above high, which is ${high}`);
    const last = Math.max(below(high), low); // Rounding could reach `high`.
    return scope(() => {
      const unit = calls.randomUniform(this.state, shape);
      if (low === 0 && high === 1) return unit;
      const fits = Number.isFinite(Math.fround(high - low));
      return (fits ? unit.mul(high - low).add(low) : unit.mul((high - low) / 2).add(low / 2).mul(2)).minimum(last);
    });
  }

  /** f32 from a normal distribution. */
  normal(shape: Shape, { mean = 0, std = 1 }: { mean?: Operand; std?: Operand } = {}): Tensor {
    return scope(() => {
      zeros(shape, { context: this.state.context }).mul(std).add(mean); // If this is refused, nothing has been drawn.
      return calls.randomNormal(this.state, shape).mul(std).add(mean);
    });
  }

  /** i32 from `low` up to but without `high`. */
  integers(shape: Shape, low: number, high: number): Tensor {
    return calls.randomIntegers(this.state, shape, low, high);
  }

  /** u32, all values equally likely. */
  bits(shape: Shape): Tensor {
    return calls.randomBits(this.state, shape);
  }

  /** bool, true with probability `p`. A tensor there broadcasts with the shape. */
  bernoulli(shape: Shape, { p = 0.5 }: { p?: Operand } = {}): Tensor {
    return calls.randomBernoulli(this.state, shape, p);
  }

  /** i32 positions along `axis`, with the probabilities softmax(logits). The other axes broadcast with the shape. */
  categorical(logits: Value, { shape = [], axis = -1 }: { shape?: Shape; axis?: number } = {}): Tensor {
    return calls.randomCategorical(this.state, logits, axis, shape);
  }

  /** `x` with an axis in a random order. A number stands for the i32 positions up to it. */
  permutation(x: Value | number, { axis = 0 } = {}): Tensor {
    if (typeof x !== "number") return calls.randomShuffle(this.state, x, axis);
    if (axis !== 0 && axis !== -1) throw new RangeError(`permutation: axis ${axis} is out of range for a vector`);
    return calls.randomPermutation(this.state, x);
  }

  /** Frees its state. */
  dispose(): void {
    this.state.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

checkMethods(Generator, { seed: { value: SEED }, ...DRAWS });

/** @internal */
export const GENERATOR = instanceOf("a Generator", Generator);

const defaults = new WeakMap<Context, Generator>();

/** The generator that `random`'s functions draw from. Until it is seeded, its numbers differ from run to run. */
export const defaultGenerator = checked("defaultGenerator", { "context?": CONTEXT }, (context: Context = current()): Generator => {
  if (!defaults.has(context)) defaults.set(context, unobserved(() => new Generator(undefined, context)));
  return defaults.get(context)!;
});
