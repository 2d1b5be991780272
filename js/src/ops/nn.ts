// Layers and losses, as in torch.nn.functional. api/ops.py generates all but attention.
import { BOOLEAN, checked, either, fields, FINITE, INTEGER } from "../core/arguments.js";
import * as calls from "../generated/calls.js";
import type * as generated from "../generated/nn.js";
import { VALUE, type Value } from "../tensor/tensor.js";
import { defaultGenerator, GENERATOR, type Generator } from "./generator.js";

export type { Pair, Triple } from "../core/arguments.js";
export * from "../generated/nn.js";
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
  scale?: number;
  /** The probability of dropping each weight after the softmax. */
  dropoutP?: number;
  generator?: Generator;
}

const ATTENTION = fields({ mask: VALUE, causal: BOOLEAN, causalOffset: either(VALUE, INTEGER), scale: FINITE, dropoutP: FINITE, generator: GENERATOR });

/** Each is [..., heads, positions, depth]. */
export const scaledDotProductAttention = checked("scaledDotProductAttention", { query: VALUE, key: VALUE, value: VALUE, "options?": ATTENTION },
  (query: Value, key: Value, value: Value, options: AttentionOptions = {}) => {
    const { mask, causal = false, causalOffset, scale, dropoutP = 0, generator } = options;
    if (causalOffset !== undefined && !causal) throw new TypeError("scaledDotProductAttention: causalOffset needs causal: true");
    const state = dropoutP ? (generator ?? defaultGenerator(query.context)).state : undefined;
    return calls.scaledDotProductAttention(query, key, value, mask, causal, scale !== undefined, scale ?? 0, dropoutP, state, causalOffset);
  });
