// Functions that are computed again in the backward pass.
import { checked, FUNCTION } from "../core/arguments.js";
import * as calls from "../generated/calls.js";
import { Tensor } from "../tensor/tensor.js";
import { mapTree } from "../tensor/tree.js";
import { differentiating } from "./grad.js";

/**
 * `f`, whose gradient computes what is inside it again, to save the memory of keeping that. It is
 * called only once: random draws are the same both times, and assignments happen once.
 */
export const remat = checked("remat", { f: FUNCTION },
  <Args extends unknown[], R>(f: (...args: Args) => R) => (...args: Args): R => {
    const context = differentiating();
    if (!context) return f(...args);
    const mark = calls.rematBegin(context);
    return mapTree(f(...args), (y) => y instanceof Tensor && y.context === context ? calls.remat(y, mark) : y) as R;
  });
