// nn.interpolate, whose size and factor may each be one number for all axes.
import { BOOLEAN, checked, either, fields, FINITE, INTEGER, listOf, oneOf } from "../core/arguments.js";
import * as calls from "../generated/calls.js";
import { VALUE, type Value } from "../tensor/tensor.js";

const MODES = ["nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic", "area"] as const;

export interface InterpolateOptions {
  /** Of the axes after the channels. Give this or `scaleFactor`. */
  size?: number | readonly number[];
  scaleFactor?: number | readonly number[];
  mode?: (typeof MODES)[number];
  alignCorners?: boolean;
  /** Positions follow from the rounded size, not from the factor. */
  recomputeScaleFactor?: boolean;
  antialias?: boolean;
}

const OPTIONS = fields({
  size: either(INTEGER, listOf("a list of 1 to 3 integers", INTEGER, 1, 3)),
  scaleFactor: either(FINITE, listOf("a list of 1 to 3 numbers", FINITE, 1, 3)),
  mode: oneOf(...MODES), alignCorners: BOOLEAN, recomputeScaleFactor: BOOLEAN, antialias: BOOLEAN,
});

/** Resizes the one to three axes after the channels of [batch, channels, ...]. */
export const interpolate = checked("interpolate", { x: VALUE, options: OPTIONS }, (x: Value, options: InterpolateOptions) => {
  const { size = [], scaleFactor = [], mode = "nearest", alignCorners = false, recomputeScaleFactor = false, antialias = false } = options;
  const perAxis = (given: number | readonly number[]) => (typeof given === "number" ? x.shape.slice(2).map(() => given) : given);
  const [depth, height, width] = [0, 0, 0, ...perAxis(scaleFactor)].slice(-3);
  return calls.interpolate(x, perAxis(size), mode === "nearest-exact" ? "nearest_exact" : mode, depth, height, width,
    alignCorners, recomputeScaleFactor, antialias);
});
