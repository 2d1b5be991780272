// Layers and losses, as in torch.nn.functional.
import { choice, integer, struct } from "./marshal.js";
import { defaultGenerator, type Generator } from "./random.js";
import { adopt, op, withHandles, type Tensor, type Value } from "./tensor.js";
import type { Variable } from "./variable.js";

export { gelu, geluTanh, leakyRelu, logSoftmax, relu, sigmoid, silu, softmax, softplus } from "./ops.js";

/** `x` is [..., in], and the weight [out, in]. */
export const linear = (x: Value, weight: Value, bias?: Value) => op("linear", [x, weight, bias]);
export const embedding = (indices: Value, weight: Value) => op("embedding", [indices, weight]);

export function dropout(x: Value, p = 0.5, generator: Generator = defaultGenerator(x.context)): Tensor {
  return withHandles([x], (context, [handle]) =>
    adopt(context, context.call("dropout", generator.state.handle, handle, p)), generator.state.context);
}

/** Height and width, or one number for both. */
export type Pair = number | readonly [number, number];
const pair = (value: Pair) => (typeof value === "number" ? [value, value] : value);

export interface ConvOptions {
  bias?: Value;
  stride?: Pair;
  padding?: Pair;
  dilation?: Pair;
  /** For convTranspose2d only. */
  outputPadding?: Pair;
  groups?: number;
}

const convolution = (name: string) => (x: Value, weight: Value, options: ConvOptions = {}) => {
  const { bias, stride = 1, padding = 0, dilation = 1, outputPadding = 0, groups = 1 } = options;
  const pairs = [stride, padding, dilation, outputPadding].flatMap(pair);
  return op(name, [x, weight, bias], struct("lllllllll", ...pairs, groups));
};

export const conv1d = convolution("conv1d");
export const conv2d = convolution("conv2d");
export const convTranspose2d = convolution("conv_transpose2d");

export interface PoolOptions {
  /** Left out, the window's size. */
  stride?: Pair;
  padding?: Pair;
  dilation?: Pair;
  ceilMode?: boolean;
  countIncludePad?: boolean;
  divisor?: number;
}

const pooling = (name: string) => (x: Value, window: Pair, options: PoolOptions = {}) => {
  const { stride = 0, padding = 0, dilation = 1, ceilMode = false, countIncludePad = true, divisor = 0 } = options;
  const fields = struct("llllllbbl", ...[stride, padding, dilation].flatMap(pair), ceilMode, countIncludePad, divisor);
  return op(name, [x], ...pair(window).map(BigInt), fields);
};

export const maxPool2d = pooling("max_pool2d");
export const avgPool2d = pooling("avg_pool2d");

export interface NormOptions {
  weight?: Value;
  bias?: Value;
  eps?: number;
  /** How many of the last axes to normalise over: 1 unless given. */
  axes?: number;
}

function norm(name: string, operands: (Value | undefined)[], axes: number, eps: number): Tensor {
  return withHandles(operands, (context, [x, ...rest]) =>
    adopt(context, context.call(name, x, integer(axes), ...rest, eps)));
}

export const layerNorm = (x: Value, { weight, bias, axes = 1, eps = 1e-5 }: NormOptions = {}) =>
  norm("layer_norm", [x, weight, bias], axes, eps);
export const rmsNorm = (x: Value, { weight, axes = 1, eps = 2 ** -23 }: Omit<NormOptions, "bias"> = {}) =>
  norm("rms_norm", [x, weight], axes, eps);

/** For inference. `x` is [batch, channels, ...], and the rest [channels]. */
export function batchNorm(x: Value, mean: Value, variance: Value, options: Omit<NormOptions, "axes"> = {}): Tensor {
  return op("batch_norm", [x, mean, variance, options.weight, options.bias], options.eps ?? 1e-5);
}

export interface BatchNormOptions extends Omit<NormOptions, "axes"> {
  runningMean?: Variable;
  runningVariance?: Variable;
  momentum?: number;
}

/** Normalises by the batch's own statistics, and moves the running ones towards them. */
export function batchNormTraining(x: Value, options: BatchNormOptions = {}): Tensor {
  const { runningMean, runningVariance, weight, bias, momentum = 0.1, eps = 1e-5 } = options;
  const running = [runningMean?.handle ?? 0, runningVariance?.handle ?? 0];
  return withHandles([x, weight, bias, runningMean, runningVariance], (context, [input, scale, shift]) =>
    adopt(context, context.call("batch_norm_training", input, ...running, scale, shift, momentum, eps)));
}

export type Reduction = "mean" | "sum" | "none";
const reductionCode = (name: Reduction = "mean") => choice("reduction", ["mean", "sum", "none"], name);

export interface CrossEntropyOptions {
  reduction?: Reduction;
  ignoreIndex?: number;
  labelSmoothing?: number;
  weight?: Value;
}

/** The target is integer labels, or probabilities of the logits' shape. */
export function crossEntropy(logits: Value, target: Value, options: CrossEntropyOptions = {}): Tensor {
  const { reduction, ignoreIndex = -100, labelSmoothing = 0 } = options;
  return withHandles([logits, target, options.weight], (context, [x, y, weight]) => {
    const fields = struct("iild", weight, reductionCode(reduction), ignoreIndex, labelSmoothing);
    return adopt(context, context.call("cross_entropy", x, y, fields));
  });
}

export const mseLoss = (x: Value, target: Value, options: { reduction?: Reduction } = {}) =>
  op("mse_loss", [x, target], reductionCode(options.reduction));

/** Turns pair j of the last axis by position * frequencies[j]. A pair is j and j + pairs, or 2j and 2j + 1 if interleaved. */
export const rotaryEmbedding = (x: Value, positions: Value | number, frequencies: Value, { interleaved = false } = {}) =>
  op("rotary_embedding", [x, positions, frequencies], interleaved);

export interface AttentionOptions {
  /** A bool mask is true where a key is seen; a float one is added. */
  mask?: Value;
  causal?: boolean;
  /** One integer. With `causal`, query i sees keys 0 to i + causalOffset. */
  causalOffset?: Value | number;
  scale?: number;
  /** The probability of dropping each weight after the softmax. */
  dropoutP?: number;
  generator?: Generator;
}

/** Each is [..., heads, positions, depth]. */
export function scaledDotProductAttention(query: Value, key: Value, value: Value, options: AttentionOptions = {}) {
  const { causal = false, scale, dropoutP = 0 } = options;
  const state = dropoutP ? (options.generator ?? defaultGenerator(query.context)).state : undefined;
  return withHandles([options.causalOffset, query, key, value, options.mask], (context, [offset, ...handles]) => {
    const fields = struct("bbddii", causal, scale !== undefined, scale ?? 0, dropoutP, state?.handle ?? 0, offset);
    return adopt(context, context.call("scaled_dot_product_attention", ...handles, fields));
  }, state?.context);
}
