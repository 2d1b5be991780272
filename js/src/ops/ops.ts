// The ops: those that api/ops.py generates, and the few that do more than call one C function.
// Each whose first argument is a tensor is also a method of it.
import { AXES, BOOLEAN, BOUND, checked, either, F32, fields, INTEGER, kind, listOf, orKeepDims, type Axes } from "../core/arguments.js";
import * as calls from "../generated/calls.js";
import { DTYPE, exact, type DType } from "../tensor/dtype.js";
import { OPERAND, storable, VALUE, type Operand, type Tensor, type Value } from "../tensor/tensor.js";

export type { Axes } from "../core/arguments.js";
export * from "../generated/ops.js";
export * from "./algebra.js";
export * from "./arrays.js";
export * from "./indexing.js";

export interface ReduceOptions {
  keepDims?: boolean;
}
export interface SpreadOptions extends ReduceOptions {
  /** 0 for a population, 1 for a sample. */
  correction?: number;
}
export interface TotalOptions extends ReduceOptions {
  /** Casts the elements first. An integer total then wraps; without it, one that does not fit is an error. */
  dtype?: DType;
}

// C has two functions for each total: one that picks the dtype, and one that is given it.

function total(name: "sum" | "prod", plain: typeof calls.sum, withDtype: typeof calls.sumAs) {
  return checked(name, { x: VALUE, "axes?": AXES, "options?": either(BOOLEAN, fields({ keepDims: BOOLEAN, dtype: DTYPE })) },
    (x: Value, axes?: Axes, options: TotalOptions | boolean = {}): Tensor => {
      const { keepDims = false, dtype } = orKeepDims(options);
      return dtype ? withDtype(x, dtype, axes, keepDims) : plain(x, axes, keepDims);
    });
}

function runningTotal(name: "cumsum" | "cumprod", plain: typeof calls.cumsum, withDtype: typeof calls.cumsumAs) {
  return checked(name, { x: VALUE, "axis?": INTEGER, "options?": fields({ dtype: DTYPE }) },
    (x: Value, axis: number = -1, { dtype }: { dtype?: DType } = {}): Tensor => (dtype ? withDtype(x, dtype, axis) : plain(x, axis)));
}

/** The sum. That of bool is i32, and that of u8 is u32. */
export const sum = total("sum", calls.sum, calls.sumAs);
/** The product, with the dtypes of `sum`. */
export const prod = total("prod", calls.prod, calls.prodAs);
/** Running sums along an axis. */
export const cumsum = runningTotal("cumsum", calls.cumsum, calls.cumsumAs);
/** Running products along an axis. */
export const cumprod = runningTotal("cumprod", calls.cumprod, calls.cumprodAs);

/** Python's start:stop:step, where null leaves a bound out. */
export type Range = readonly [start?: number | null, stop?: number | null, step?: number];

const RANGE = listOf("[start, stop, step]", kind("", (bound) => bound === undefined || BOUND.test(bound)), 0, 3);
const bounds = ([start, stop, step = 1]: Range) => [start, stop, step] as const;

/** Python's start:stop:step, along one axis. */
export const slice = checked("slice", { x: VALUE, axis: INTEGER, "start?": BOUND, "stop?": BOUND, "step?": INTEGER },
  (x: Value, axis: number, ...range: Range): Tensor => calls.slice(x, axis, ...bounds(range)));

/** `x`, with the part that a range for each leading axis picks replaced by `values`. */
export const setSlice = checked("setSlice", { x: VALUE, ranges: listOf("a list of [start, stop, step]", RANGE), values: OPERAND },
  (x: Value, ranges: readonly Range[], values: Operand): Tensor =>
    calls.setSlice(x, ranges.flatMap(bounds), storable("setSlice", x, values)));

const WIDTHS = listOf("a list of [before, after]", listOf("", INTEGER, 2, 2));

/** `widths` has a before and an after for each axis. */
export const pad = checked("pad", { x: VALUE, widths: WIDTHS, "value?": F32 },
  (x: Value, widths: readonly (readonly [number, number])[], value: number = 0): Tensor =>
    calls.pad(x, widths.flat(), exact("pad", value, x.dtype)));
