// The ops. Each but concat and stack is also a method of Tensor, which stands for its first argument.
import { dtypeCode, type DType } from "./dtype.js";
import { int64s, integer, pointers } from "./marshal.js";
import { scope } from "./resource.js";
import { adopt, op, withHandles, type Operand, type Tensor, type Value } from "./tensor.js";

const unary = (name: string) => (x: Operand): Tensor => op(name, [x]);
const binary = (name: string) => (a: Operand, b: Operand): Tensor => op(name, [a, b]);

export const add = binary("add");
export const sub = binary("sub");
export const mul = binary("mul");
export const div = binary("div");
export const floorDivide = binary("floor_divide");
export const remainder = binary("remainder");
export const pow = binary("pow");
export const minimum = binary("minimum");
export const maximum = binary("maximum");
export const copysign = binary("copysign");
export const nextafter = binary("nextafter");
export const hypot = binary("hypot");
export const logaddexp = binary("logaddexp");
export const atan2 = binary("atan2");
export const equal = binary("equal");
export const notEqual = binary("not_equal");
export const less = binary("less");
export const lessEqual = binary("less_equal");
export const greater = binary("greater");
export const greaterEqual = binary("greater_equal");
export const logicalAnd = binary("logical_and");
export const logicalOr = binary("logical_or");
export const logicalXor = binary("logical_xor");
export const bitwiseAnd = binary("bitwise_and");
export const bitwiseOr = binary("bitwise_or");
export const bitwiseXor = binary("bitwise_xor");
export const shiftLeft = binary("shift_left");
export const shiftRight = binary("shift_right");

export const neg = unary("neg");
export const abs = unary("abs");
export const sign = unary("sign");
export const square = unary("square");
export const reciprocal = unary("reciprocal");
export const floor = unary("floor");
export const ceil = unary("ceil");
export const trunc = unary("trunc");
export const round = unary("round");
export const sqrt = unary("sqrt");
export const rsqrt = unary("rsqrt");
export const exp = unary("exp");
export const expm1 = unary("expm1");
export const log = unary("log");
export const log1p = unary("log1p");
export const log2 = unary("log2");
export const log10 = unary("log10");
export const erf = unary("erf");
export const sin = unary("sin");
export const cos = unary("cos");
export const tan = unary("tan");
export const asin = unary("asin");
export const acos = unary("acos");
export const atan = unary("atan");
export const sinh = unary("sinh");
export const cosh = unary("cosh");
export const tanh = unary("tanh");
export const asinh = unary("asinh");
export const acosh = unary("acosh");
export const atanh = unary("atanh");
export const relu = unary("relu");
export const sigmoid = unary("sigmoid");
export const softplus = unary("softplus");
export const silu = unary("silu");
export const gelu = unary("gelu");
export const geluTanh = unary("gelu_tanh");
export const isNaN = unary("isnan");
export const isInf = unary("isinf");
export const isFinite = unary("isfinite");
export const signbit = unary("signbit");
export const logicalNot = unary("logical_not");
export const bitwiseNot = unary("bitwise_not");

export const leakyRelu = (x: Operand, slope = 0.01): Tensor => op("leaky_relu", [x], slope);
export const where = (condition: Operand, a: Operand, b: Operand): Tensor => op("where", [condition, a, b]);
export const clip = (x: Operand, low: Operand, high: Operand): Tensor => op("clip", [x, low, high]);
export const cast = (x: Operand, dtype: DType): Tensor => op("cast", [x], dtypeCode(dtype));
export const dequantize = unary("dequantize");
export const stopGradient = unary("stop_gradient");
export const matmul = binary("matmul");

/** One axis or several; left out, all of them. */
export type Axes = number | readonly number[];
export interface ReduceOptions {
  keepDims?: boolean;
}
export interface SpreadOptions extends ReduceOptions {
  /** 0 for a population, 1 for a sample. */
  correction?: number;
}

const list = (values: readonly number[]) => [int64s(values), values.length];
const axisList = (axes?: Axes) => (axes === undefined ? [0, -1] : list([axes].flat()));
const reduction = (name: string) => (x: Value, axes?: Axes, options: ReduceOptions = {}): Tensor =>
  op(name, [x], ...axisList(axes), !!options.keepDims);
const spread = (name: string) => (x: Value, axes?: Axes, options: SpreadOptions = {}): Tensor =>
  op(name, [x], ...axisList(axes), !!options.keepDims, options.correction ?? 0);
const along = (name: string, usual = -1) => (x: Value, axis = usual): Tensor => op(name, [x], integer(axis));
const ordering = (name: string) => (x: Value, axis = -1, options: { descending?: boolean } = {}): Tensor =>
  op(name, [x], integer(axis), !!options.descending);

export const sum = reduction("sum");
export const prod = reduction("prod");
export const mean = reduction("mean");
export const min = reduction("min");
export const max = reduction("max");
export const argmin = reduction("argmin");
export const argmax = reduction("argmax");
export const any = reduction("any");
export const all = reduction("all");
export const variance = spread("var");
export const std = spread("std");
export const cumsum = along("cumsum");
export const cumprod = along("cumprod");
export const softmax = along("softmax");
export const logSoftmax = along("log_softmax");
export const sort = ordering("sort");
export const argsort = ordering("argsort");

export const reshape = (x: Value, shape: readonly number[]): Tensor => op("reshape", [x], ...list(shape));
export const broadcastTo = (x: Operand, shape: readonly number[]): Tensor => op("broadcast_to", [x], ...list(shape));
export const permute = (x: Value, axes: readonly number[]): Tensor => op("permute", [x], ...list(axes));
export const expandDims = along("expand_dims", 0);
export const squeeze: (x: Value, axis: number) => Tensor = along("squeeze");

/** Swaps two axes: the last two, unless others are named. */
export const transpose = (x: Value, a = -2, b = -1): Tensor => op("transpose", [x], integer(a), integer(b));

/** Python's start:stop:step, where null leaves a bound out. */
export type Range = readonly [start?: number | null, stop?: number | null, step?: number];

const NO_BOUND = -(2n ** 63n);
const bounds = ([start, stop, step = 1]: Range) => [start ?? NO_BOUND, stop ?? NO_BOUND, step];

export const slice = (x: Value, axis: number, ...range: Range): Tensor =>
  op("slice", [x], integer(axis), ...int64s(bounds(range)));

/** `x`, with the part that a range for each leading axis picks replaced by `values`. */
export function setSlice(x: Value, ranges: readonly Range[], values: Operand): Tensor {
  const all = int64s(ranges.flatMap(bounds));
  return withHandles([x, values], (context, [target, part]) =>
    adopt(context, context.call("set_slice", target, all, all.length, part)));
}

/** `widths` has a before and an after for each axis. */
export const pad = (x: Value, widths: readonly (readonly [number, number])[], value = 0): Tensor =>
  op("pad", [x], ...list(widths.flat()), value);

export function concat(tensors: readonly Value[], axis = 0): Tensor {
  return withHandles(tensors, (context, handles) =>
    adopt(context, context.call("concat", pointers(handles), handles.length, integer(axis))));
}

/** Joins tensors of one shape along a new axis. */
export const stack = (tensors: readonly Value[], axis = 0): Tensor =>
  scope(() => concat(tensors.map((x) => expandDims(x, axis)), axis));

const picking = (name: string, usual: number) => (x: Value, indices: Operand, axis = usual): Tensor =>
  op(name, [x, indices], integer(axis));
const placing = (name: string, usual: number) => (x: Value, indices: Operand, values: Operand, axis = usual): Tensor =>
  op(name, [x, indices, values], integer(axis));

/** The axes of `indices` replace `axis`: the first, unless another is named. */
export const take = picking("take", 0);
export const put = placing("put", 0);

/** out[i][j] = x[i][indices[i][j]], along the last axis unless another is named. */
export const gather = picking("gather", -1);
export const scatter = placing("scatter", -1);
export const scatterAdd = placing("scatter_add", -1);
