// The array functions that do more than call one C function. Those whose result has a size that
// depends on the data give a promise, and no scope owns what it resolves to.
import { AXES, BOOLEAN, checked, COUNT32, either, F32, fields, INTEGER, listOf, oneOf, type Axes } from "../core/arguments.js";
import { integer, pointers } from "../core/marshal.js";
import * as abi from "../generated/abi.js";
import * as calls from "../generated/calls.js";
import { DTYPE, exact, type DType } from "../tensor/dtype.js";
import { adoptAll, SOME_VALUES, VALUE, withHandles, type Tensor, type Value } from "../tensor/tensor.js";

/** One value, with the shape and the context of `x`, and by default its dtype. */
export const fullLike = checked("fullLike", { x: VALUE, value: either(F32, BOOLEAN), "options?": fields({ dtype: DTYPE }) },
  (x: Value, value: number, { dtype }: { dtype?: DType } = {}): Tensor =>
    calls.fullLike(x, exact("fullLike", Number(value), dtype ?? x.dtype), dtype));

/** The tensors, broadcast to their common shape. */
export const broadcastArrays = checked("broadcastArrays", { tensors: SOME_VALUES }, (tensors: readonly Value[]): Tensor[] =>
  withHandles(tensors, (context, handles) =>
    adoptAll(context, handles.length, (out) => context.call("broadcast_arrays", pointers(handles), handles.length, out))));

/** Coordinate grids from vectors. "xy" swaps the first two axes of "ij". */
export const meshgrid = checked("meshgrid", { tensors: SOME_VALUES, "options?": fields({ indexing: oneOf("xy", "ij") }) },
  (tensors: readonly Value[], { indexing = "xy" }: { indexing?: "xy" | "ij" } = {}): Tensor[] =>
    withHandles(tensors, (context, handles) =>
      adoptAll(context, handles.length, (out) => context.call("meshgrid", pointers(handles), handles.length, abi.INDEXING[indexing], out))));

/** Splits along an axis, which the parts lose. */
export const unstack = checked("unstack", { x: VALUE, "axis?": INTEGER }, (x: Value, axis: number = 0): Tensor[] => {
  const count = integer(x.shape.at(axis) ?? 0);
  return withHandles([x], (context, [handle]) => adoptAll(context, count, (out) => context.call("unstack", handle, integer(axis), out, count)));
});

const SUMMED = either(COUNT32, listOf("[axes of a, axes of b]", AXES, 2, 2));

/** Sums products over pairs of axes: those listed, or the last `axes` of `a` with the first of `b`. */
export const tensordot = checked("tensordot", { a: VALUE, b: VALUE, "axes?": SUMMED },
  (a: Value, b: Value, axes: number | readonly [Axes, Axes] = 2): Tensor => {
    if (typeof axes !== "number") return calls.tensordot(a, b, [axes[0]].flat(), [axes[1]].flat());
    if (axes > a.shape.length) throw new RangeError(`tensordot: cannot sum over ${axes} axes of [${a.shape}]`);
    const first = Array.from({ length: axes }, (_, axis) => axis);
    return calls.tensordot(a, b, first.map((axis) => axis - axes), first);
  });

/** `repeat`, with a vector of integers that holds a count for each position. */
export const repeatEach = checked("repeatEach", { x: VALUE, repeats: VALUE, "axis?": INTEGER },
  (x: Value, repeats: Value, axis?: number): Promise<Tensor> => calls.repeatEach(x, repeats, axis));

/** For each axis, the positions of the elements that are not zero. They make a key for `index`. */
export const nonzero = checked("nonzero", { x: VALUE }, (x: Value): Promise<Tensor[]> =>
  calls.nonzero(x).then((positions) => {
    try {
      return unstack(positions);
    } finally {
      positions.dispose();
    }
  }));

export interface Unique {
  /** The distinct values, in ascending order. Every NaN is distinct, and -0 equals 0. */
  values: Tensor;
  /** Where each first occurs in the flattened tensor. */
  indices: Tensor;
  /** For each element, the place of its value. */
  inverseIndices: Tensor;
  counts: Tensor;
}

function unique<Name extends keyof Unique>(x: Value, ...wanted: Name[]): Promise<Pick<Unique, Name>> {
  return calls.uniqueAll(x).then(([values, indices, inverseIndices, counts]) => {
    const all = Object.entries({ values, indices, inverseIndices, counts });
    for (const [name, result] of all) if (!wanted.includes(name as Name)) result.dispose();
    return Object.fromEntries(all.filter(([, result]) => !result.disposed)) as Pick<Unique, Name>;
  });
}

/** `uniqueValues`, where each first occurs, each element's place among them, and how many. */
export const uniqueAll = checked("uniqueAll", { x: VALUE }, (x: Value): Promise<Unique> =>
  unique(x, "values", "indices", "inverseIndices", "counts"));
/** `uniqueValues`, and how often each occurs. */
export const uniqueCounts = checked("uniqueCounts", { x: VALUE }, (x: Value) => unique(x, "values", "counts"));
/** `uniqueValues`, and each element's place among them. */
export const uniqueInverse = checked("uniqueInverse", { x: VALUE }, (x: Value) => unique(x, "values", "inverseIndices"));
/** The distinct values, in ascending order. */
export const uniqueValues = checked("uniqueValues", { x: VALUE }, (x: Value) => unique(x, "values").then(({ values }) => values));
