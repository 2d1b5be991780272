// Layers and losses, as in torch.nn.functional. api/ops.py generates those that only call C.
import { AXES, BOOLEAN, checked, either, F32, fields, FINITE, INTEGER, INTEGERS, oneOf, type Axes } from "../core/arguments.js";
import { PAD_MODE } from "../generated/abi.js";
import * as calls from "../generated/calls.js";
import type * as generated from "../generated/nn.js";
import { exact } from "../tensor/dtype.js";
import { VALUE, type Value } from "../tensor/tensor.js";
import { defaultGenerator, GENERATOR, type Generator } from "./generator.js";

export type { Pair, Triple } from "../core/arguments.js";
export * from "../generated/nn.js";
export * from "./interpolate.js";
export { gelu, geluTanh, leakyRelu, logSoftmax, relu, sigmoid, silu, softmax, softplus } from "./ops.js";

type OptionsOf<F extends (...args: never[]) => unknown> = Required<Parameters<F>> extends [...unknown[], infer Last] ? Last : never;

export type ConvOptions = OptionsOf<typeof generated.convTranspose2d>;
export type PoolOptions = OptionsOf<typeof generated.avgPool2d>;
export type NormOptions = OptionsOf<typeof generated.layerNorm>;
export type BatchNormOptions = OptionsOf<typeof generated.batchNormTraining>;
export type CrossEntropyOptions = OptionsOf<typeof generated.crossEntropy>;
export type Reduction = NonNullable<CrossEntropyOptions["reduction"]>;

export interface AttentionOptions {
  /** A bool mask is true where a key is seen; a float one is added. */
  mask?: Value;
  causal?: boolean;
  /** One integer. With `causal`, query i sees keys 0 to i + causalOffset. */
  causalOffset?: Value | number;
  /** With `causal`, a query sees only that many keys, of which its own is the last. */
  window?: number;
  scale?: number;
  /** The probability of dropping each weight after the softmax. */
  dropoutP?: number;
  generator?: Generator;
}

const ATTENTION = fields({ mask: VALUE, causal: BOOLEAN, causalOffset: either(VALUE, INTEGER), window: INTEGER, scale: FINITE, dropoutP: FINITE, generator: GENERATOR });

/** Each is [..., heads, positions, depth]. */
export const scaledDotProductAttention = checked("scaledDotProductAttention", { query: VALUE, key: VALUE, value: VALUE, "options?": ATTENTION },
  (query: Value, key: Value, value: Value, options: AttentionOptions = {}) => {
    const { mask, causal = false, causalOffset, window, scale, dropoutP = 0, generator } = options;
    if (causalOffset !== undefined && !causal) throw new TypeError("scaledDotProductAttention: causalOffset needs causal: true");
    if (window !== undefined && (!causal || window < 1)) throw new TypeError("scaledDotProductAttention: window must be at least 1, and needs causal: true");
    const state = dropoutP ? (generator ?? defaultGenerator(query.context)).state : undefined;
    return calls.scaledDotProductAttention(query, key, value, mask, causal, scale !== undefined, scale ?? 0, dropoutP, state, causalOffset, window ?? 0);
  });

/** The rows of `weight` that `indices` names. The row `paddingIdx` gets no gradient. */
export const embedding = checked("embedding", { indices: VALUE, weight: VALUE, "options?": fields({ paddingIdx: INTEGER }) },
  (indices: Value, weight: Value, { paddingIdx }: { paddingIdx?: number } = {}) =>
    paddingIdx === undefined ? calls.embedding(indices, weight) : calls.paddedEmbedding(indices, weight, paddingIdx));

export interface PadOptions {
  mode?: keyof typeof PAD_MODE;
  /** For the mode "constant". */
  value?: number;
}

/** `widths` has a before and an after for the last axis, then for the one before it, and so on. A negative width crops. */
export const pad = checked("pad", { x: VALUE, widths: INTEGERS, "options?": fields({ mode: oneOf(...Object.keys(PAD_MODE)), value: F32 }) },
  (x: Value, widths: readonly number[], { mode = "constant", value = 0 }: PadOptions = {}) =>
    calls.padLastAxes(x, widths, mode, exact("pad", value, x.dtype)));

export interface NormalizeOptions {
  /** 2 by default. It may be infinite. */
  p?: number;
  /** 1 by default. */
  axes?: Axes;
  eps?: number;
}

/** Divides by the p-norm over the axes, or by `eps` if that is greater. */
export const normalize = checked("normalize", { x: VALUE, "options?": fields({ p: F32, axes: AXES, eps: FINITE }) },
  (x: Value, { p = 2, axes = 1, eps = 1e-12 }: NormalizeOptions = {}) => calls.normalize(x, p, axes, eps));
