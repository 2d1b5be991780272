// The ops that take or give any number of tensors.
import { checked, either, INTEGER, INTEGERS, STRING } from "../core/arguments.js";
import * as calls from "../generated/calls.js";
import { VALUE, type Tensor, type Value } from "../tensor/tensor.js";

/** Sums products over named axes, as in "...qd,...kd->...qk". */
export const einsum = checked("einsum", { equation: STRING, "...operands": VALUE },
  (equation: string, ...operands: Value[]): Tensor => {
    if (!operands.length) throw new TypeError("einsum: there are no operands");
    return calls.einsum(equation, operands);
  });

/** Cuts an axis into a number of equal parts, or before each of a list of positions. */
export const split = checked("split", { x: VALUE, indicesOrSections: either(INTEGER, INTEGERS), "axis?": INTEGER },
  (x: Value, cuts: number | readonly number[], axis: number = 0): Tensor[] =>
    typeof cuts === "number"
      ? Array.from({ length: Math.max(cuts, 1) }, (_, part) => calls.split(x, cuts, part, axis))
      : [null, ...cuts].map((start, part) => calls.slice(x, axis, start, cuts[part], 1)));
