// Layers and losses, as in torch.nn.functional.
import { BOOLEAN, checked, either, fields, FINITE, INTEGER, listOf, oneOf, type Kind } from "../core/arguments.js";
import { choice, int64s, integer, struct } from "../core/marshal.js";
import { defaultGenerator, GENERATOR, type Generator } from "./generator.js";
import { adopt, op, OPERAND, VALUE, withHandles, type Tensor, type Value } from "../tensor/tensor.js";
import { VARIABLE, type Variable } from "../tensor/variable.js";

export { gelu, geluTanh, leakyRelu, logSoftmax, relu, sigmoid, silu, softmax, softplus } from "./ops.js";

/** `x` is [..., in], and the weight [out, in]. */
export const linear = checked("linear", { x: VALUE, weight: VALUE, "bias?": VALUE },
  (x: Value, weight: Value, bias?: Value) => op("linear", [x, weight, bias]));
export const embedding = checked("embedding", { indices: VALUE, weight: VALUE },
  (indices: Value, weight: Value) => op("embedding", [indices, weight]));

export const dropout = checked("dropout", { x: VALUE, "p?": FINITE, "generator?": GENERATOR },
  (x: Value, p: number = 0.5, generator: Generator = defaultGenerator(x.context)): Tensor => {
    return withHandles([x], (context, [handle]) =>
      adopt(context, context.call("dropout", generator.state.handle, handle, p)), generator.state.context);
  });

/** Height and width, or one number for both. */
export type Pair = number | readonly [number, number];
const PAIR = either(INTEGER, listOf("[height, width]", INTEGER, 2, 2));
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

function convolution(name: string, inC: string, size: Kind, more = {}) {
  const known = fields({ bias: VALUE, stride: size, padding: size, dilation: size, groups: INTEGER, ...more });
  return checked(name, { x: VALUE, weight: VALUE, "options?": known }, (x: Value, weight: Value, options: ConvOptions = {}) => {
    const { bias, stride = 1, padding = 0, dilation = 1, outputPadding = 0, groups = 1 } = options;
    const pairs = [stride, padding, dilation, outputPadding].flatMap(pair);
    return op(inC, [x, weight, bias], struct("lllllllll", ...pairs, groups));
  });
}

export const conv1d = convolution("conv1d", "conv1d", INTEGER);
export const conv2d = convolution("conv2d", "conv2d", PAIR);
export const convTranspose2d = convolution("convTranspose2d", "conv_transpose2d", PAIR, { outputPadding: PAIR });

export interface PoolOptions {
  /** Left out, the window's size. */
  stride?: Pair;
  padding?: Pair;
  dilation?: Pair;
  ceilMode?: boolean;
  /** For avgPool2d only, as is `divisor`. */
  countIncludePad?: boolean;
  divisor?: number;
}

function pooling(name: string, inC: string, more = {}) {
  const known = fields({ stride: PAIR, padding: PAIR, dilation: PAIR, ceilMode: BOOLEAN, ...more });
  return checked(name, { x: VALUE, window: PAIR, "options?": known }, (x: Value, window: Pair, options: PoolOptions = {}) => {
    const { stride = 0, padding = 0, dilation = 1, ceilMode = false, countIncludePad = true, divisor = 0 } = options;
    const settings = struct("llllllbbl", ...[stride, padding, dilation].flatMap(pair), ceilMode, countIncludePad, divisor);
    return op(inC, [x], ...int64s(pair(window)), settings);
  });
}

export const maxPool2d = pooling("maxPool2d", "max_pool2d");
export const avgPool2d = pooling("avgPool2d", "avg_pool2d", { countIncludePad: BOOLEAN, divisor: INTEGER });

export interface NormOptions {
  weight?: Value;
  bias?: Value;
  eps?: number;
  /** How many of the last axes to normalise over: 1 unless given. */
  axes?: number;
}

const AFFINE = { weight: VALUE, bias: VALUE, eps: FINITE };

function norm(name: string, operands: (Value | undefined)[], axes: number, eps: number): Tensor {
  return withHandles(operands, (context, [x, ...rest]) =>
    adopt(context, context.call(name, x, integer(axes), ...rest, eps)));
}

export const layerNorm = checked("layerNorm", { x: VALUE, "options?": fields({ ...AFFINE, axes: INTEGER }) },
  (x: Value, { weight, bias, axes = 1, eps = 1e-5 }: NormOptions = {}) =>
    norm("layer_norm", [x, weight, bias], axes, eps));
export const rmsNorm = checked("rmsNorm", { x: VALUE, "options?": fields({ weight: VALUE, eps: FINITE, axes: INTEGER }) },
  (x: Value, { weight, axes = 1, eps = 2 ** -23 }: Omit<NormOptions, "bias"> = {}) =>
    norm("rms_norm", [x, weight], axes, eps));

/** For inference. `x` is [batch, channels, ...], and the rest [channels]. */
export const batchNorm = checked("batchNorm", { x: VALUE, mean: VALUE, variance: VALUE, "options?": fields(AFFINE) },
  (x: Value, mean: Value, variance: Value, options: Omit<NormOptions, "axes"> = {}): Tensor => {
    return op("batch_norm", [x, mean, variance, options.weight, options.bias], options.eps ?? 1e-5);
  });

export interface BatchNormOptions extends Omit<NormOptions, "axes"> {
  runningMean?: Variable;
  runningVariance?: Variable;
  momentum?: number;
}

const BATCH_NORM = fields({ ...AFFINE, runningMean: VARIABLE, runningVariance: VARIABLE, momentum: FINITE });

/** Normalises by the batch's own statistics, and moves the running ones towards them. */
export const batchNormTraining = checked("batchNormTraining", { x: VALUE, "options?": BATCH_NORM },
  (x: Value, options: BatchNormOptions = {}): Tensor => {
    const { runningMean, runningVariance, weight, bias, momentum = 0.1, eps = 1e-5 } = options;
    const running = [runningMean?.handle ?? 0, runningVariance?.handle ?? 0];
    return withHandles([x, weight, bias, runningMean, runningVariance], (context, [input, scale, shift]) =>
      adopt(context, context.call("batch_norm_training", input, ...running, scale, shift, momentum, eps)));
  });

export type Reduction = "mean" | "sum" | "none";
const REDUCTION = oneOf("mean", "sum", "none");
const reductionCode = (name: Reduction = "mean") => choice("reduction", ["mean", "sum", "none"], name);

export interface CrossEntropyOptions {
  reduction?: Reduction;
  ignoreIndex?: number;
  labelSmoothing?: number;
  weight?: Value;
}

const CROSS_ENTROPY = fields({ reduction: REDUCTION, ignoreIndex: INTEGER, labelSmoothing: FINITE, weight: VALUE });

/** The target is integer labels, or probabilities of the logits' shape. */
export const crossEntropy = checked("crossEntropy", { logits: VALUE, target: VALUE, "options?": CROSS_ENTROPY },
  (logits: Value, target: Value, options: CrossEntropyOptions = {}): Tensor => {
    const { reduction, ignoreIndex = -100, labelSmoothing = 0 } = options;
    return withHandles([logits, target, options.weight], (context, [x, y, weight]) => {
      const settings = struct("iild", weight, reductionCode(reduction), ignoreIndex, labelSmoothing);
      return adopt(context, context.call("cross_entropy", x, y, settings));
    });
  });

export const mseLoss = checked("mseLoss", { x: VALUE, target: VALUE, "options?": fields({ reduction: REDUCTION }) },
  (x: Value, target: Value, options: { reduction?: Reduction } = {}) =>
    op("mse_loss", [x, target], reductionCode(options.reduction)));

/** Turns pair j of the last axis by position * frequencies[j]. A pair is j and j + pairs, or 2j and 2j + 1 if interleaved. */
export const rotaryEmbedding = checked("rotaryEmbedding", { x: VALUE, positions: OPERAND, frequencies: VALUE, "options?": fields({ interleaved: BOOLEAN }) },
  (x: Value, positions: Value | number, frequencies: Value, { interleaved = false }: { interleaved?: boolean } = {}) =>
    op("rotary_embedding", [x, positions, frequencies], interleaved));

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

const ATTENTION = fields({ mask: VALUE, causal: BOOLEAN, causalOffset: either(VALUE, INTEGER), scale: FINITE, dropoutP: FINITE, generator: GENERATOR });

/** Each is [..., heads, positions, depth]. */
export const scaledDotProductAttention = checked("scaledDotProductAttention", { query: VALUE, key: VALUE, value: VALUE, "options?": ATTENTION },
  (query: Value, key: Value, value: Value, options: AttentionOptions = {}) => {
    const { causal = false, scale, dropoutP = 0 } = options;
    if (options.causalOffset !== undefined && !causal) throw new TypeError("scaledDotProductAttention: causalOffset needs causal: true");
    const state = dropoutP ? (options.generator ?? defaultGenerator(query.context)).state : undefined;
    return withHandles([options.causalOffset, query, key, value, options.mask], (context, [offset, ...handles]) => {
      const settings = struct("bbddii", causal, scale !== undefined, scale ?? 0, dropoutP, state?.handle ?? 0, offset);
      return adopt(context, context.call("scaled_dot_product_attention", ...handles, settings));
    }, state?.context);
  });
