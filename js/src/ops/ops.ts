// The ops. Each but concat and stack is also a method of Tensor, which stands for its first argument.
import { BOOLEAN, checked, either, F32, fields, FINITE, INTEGER, INTEGERS, kind, listOf, oneOf } from "../core/arguments.js";
import type { Argument } from "../runtime/context.js";
import { DTYPE, dtypeCode, exact, type DType } from "../tensor/dtype.js";
import { int64s, integer, pointers } from "../core/marshal.js";
import { scope } from "../tensor/resource.js";
import { adopt, op, OPERAND, storable, VALUE, SOME_VALUES, withHandles, type Operand, type Tensor, type Value } from "../tensor/tensor.js";

const SPELLINGS: Record<string, string> = { isnan: "isNaN", isinf: "isInf", isfinite: "isFinite", var: "variance" };
const camelCase = (name: string) => SPELLINGS[name] ?? name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());

const unary = (name: string) => checked(camelCase(name), { x: OPERAND }, (x: Operand): Tensor => op(name, [x]));
const binary = (name: string) =>
  checked(camelCase(name), { a: OPERAND, b: OPERAND }, (a: Operand, b: Operand): Tensor => op(name, [a, b]));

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

export const leakyRelu = checked("leakyRelu", { x: OPERAND, "slope?": FINITE },
  (x: Operand, slope: number = 0.01): Tensor => op("leaky_relu", [x], slope));
export const where = checked("where", { condition: OPERAND, a: OPERAND, b: OPERAND },
  (condition: Operand, a: Operand, b: Operand): Tensor => op("where", [condition, a, b]));
export const clip = checked("clip", { x: OPERAND, low: OPERAND, high: OPERAND },
  (x: Operand, low: Operand, high: Operand): Tensor => op("clip", [x, low, high]));
export const cast = checked("cast", { x: OPERAND, dtype: DTYPE },
  (x: Operand, dtype: DType): Tensor => op("cast", [x], dtypeCode(dtype)));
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
export interface TotalOptions extends ReduceOptions {
  /** Casts the elements first. An integer total then wraps; without it, one that does not fit is an error. */
  dtype?: DType;
}

const list = (values: readonly number[]) => [int64s(values), values.length];
const axisList = (axes?: Axes) => (axes === undefined ? [0, -1] : list([axes].flat()));

/** A boolean in place of the options is `keepDims`. */
function reducing<Options extends ReduceOptions>(
  name: string, more: Parameters<typeof fields>[0], apply: (x: Value, axes: Argument[], options: Options) => Tensor,
) {
  const parameters = { x: VALUE, "axes?": either(INTEGER, INTEGERS), "options?": either(BOOLEAN, fields({ keepDims: BOOLEAN, ...more })) };
  return checked(camelCase(name), parameters, (x: Value, axes?: Axes, options: Options | boolean = false): Tensor => {
    const given = (typeof options === "boolean" ? { keepDims: options } : options) as Options;
    return apply(x, [...axisList(axes), given.keepDims ?? false], given);
  });
}

/** The op, or its form that takes a dtype. */
const totalOp = (name: string, x: Value, dtype: DType | undefined, ...rest: Argument[]) =>
  dtype ? op(`${name}_as`, [x], dtypeCode(dtype), ...rest) : op(name, [x], ...rest);

const reduction = (name: string) => reducing<ReduceOptions>(name, {}, (x, axes) => op(name, [x], ...axes));
const total = (name: string) => reducing<TotalOptions>(name, { dtype: DTYPE }, (x, axes, { dtype }) => totalOp(name, x, dtype, ...axes));
const spread = (name: string) =>
  reducing<SpreadOptions>(name, { correction: FINITE }, (x, axes, { correction = 0 }) => op(name, [x], ...axes, correction));

const ALONG = { x: VALUE, "axis?": INTEGER };
const along = (name: string, usual = -1) =>
  checked(camelCase(name), ALONG, (x: Value, axis: number = usual): Tensor => op(name, [x], integer(axis)));
const running = (name: string) => checked(name, { ...ALONG, "options?": fields({ dtype: DTYPE }) },
  (x: Value, axis: number = -1, options: { dtype?: DType } = {}): Tensor => totalOp(name, x, options.dtype, integer(axis)));
const ordering = (name: string) => checked(name, { ...ALONG, "options?": fields({ descending: BOOLEAN }) },
  (x: Value, axis: number = -1, options: { descending?: boolean } = {}): Tensor => op(name, [x], integer(axis), !!options.descending));

export const sum = total("sum");
export const prod = total("prod");
export const mean = reduction("mean");
export const min = reduction("min");
export const max = reduction("max");
export const argmin = reduction("argmin");
export const argmax = reduction("argmax");
export const any = reduction("any");
export const all = reduction("all");
export const variance = spread("var");
export const std = spread("std");
export const cumsum = running("cumsum");
export const cumprod = running("cumprod");
export const softmax = along("softmax");
export const logSoftmax = along("log_softmax");
export const sort = ordering("sort");
export const argsort = ordering("argsort");

export const reshape = checked("reshape", { x: VALUE, shape: INTEGERS },
  (x: Value, shape: readonly number[]): Tensor => op("reshape", [x], ...list(shape)));
export const broadcastTo = checked("broadcastTo", { x: OPERAND, shape: INTEGERS },
  (x: Operand, shape: readonly number[]): Tensor => op("broadcast_to", [x], ...list(shape)));
export const permute = checked("permute", { x: VALUE, axes: INTEGERS },
  (x: Value, axes: readonly number[]): Tensor => op("permute", [x], ...list(axes)));
export const expandDims = along("expand_dims", 0);
export const squeeze = checked("squeeze", { x: VALUE, axis: INTEGER },
  (x: Value, axis: number): Tensor => op("squeeze", [x], integer(axis)));

/** Swaps two axes: the last two, unless others are named. */
export const transpose = checked("transpose", { x: VALUE, "a?": INTEGER, "b?": INTEGER },
  (x: Value, a: number = -2, b: number = -1): Tensor => op("transpose", [x], integer(a), integer(b)));

/** Python's start:stop:step, where null leaves a bound out. */
export type Range = readonly [start?: number | null, stop?: number | null, step?: number];

const BOUND = either(INTEGER, oneOf(null));
const RANGE = listOf("[start, stop, step]", kind("", (bound) => bound === undefined || BOUND.test(bound)), 0, 3);
const NO_BOUND = -(2n ** 63n);
const bounds = ([start, stop, step = 1]: Range) => [start ?? NO_BOUND, stop ?? NO_BOUND, step];

export const slice = checked("slice", { x: VALUE, axis: INTEGER, "start?": BOUND, "stop?": BOUND, "step?": INTEGER },
  (x: Value, axis: number, ...range: Range): Tensor =>
    op("slice", [x], integer(axis), ...int64s(bounds(range))));

/** `x`, with the part that a range for each leading axis picks replaced by `values`. */
export const setSlice = checked("setSlice", { x: VALUE, ranges: listOf("a list of [start, stop, step]", RANGE), values: OPERAND },
  (x: Value, ranges: readonly Range[], values: Operand): Tensor => {
    const all = int64s(ranges.flatMap(bounds));
    return withHandles([x, storable("setSlice", x, values)], (context, [target, part]) =>
      adopt(context, context.call("set_slice", target, all, all.length, part)));
  });

const WIDTHS = listOf("a list of [before, after]", listOf("", INTEGER, 2, 2));

/** `widths` has a before and an after for each axis. */
export const pad = checked("pad", { x: VALUE, widths: WIDTHS, "value?": F32 },
  (x: Value, widths: readonly (readonly [number, number])[], value: number = 0): Tensor =>
    op("pad", [x], ...list(widths.flat()), exact("pad", value, x.dtype)));

export const concat = checked("concat", { tensors: SOME_VALUES, "axis?": INTEGER },
  (tensors: readonly Value[], axis: number = 0): Tensor => {
    return withHandles(tensors, (context, handles) =>
      adopt(context, context.call("concat", pointers(handles), handles.length, integer(axis))));
  });

/** Joins tensors of one shape along a new axis. */
export const stack = checked("stack", { tensors: SOME_VALUES, "axis?": INTEGER },
  (tensors: readonly Value[], axis: number = 0): Tensor =>
    scope(() => concat(tensors.map((x) => expandDims(x, axis)), axis)));

const picking = (name: string, usual: number) => checked(name, { x: VALUE, indices: OPERAND, "axis?": INTEGER },
  (x: Value, indices: Operand, axis: number = usual): Tensor => op(name, [x, indices], integer(axis)));
const placing = (name: string, usual: number) => checked(camelCase(name), { x: VALUE, indices: OPERAND, values: OPERAND, "axis?": INTEGER },
  (x: Value, indices: Operand, values: Operand, axis: number = usual): Tensor =>
    op(name, [x, indices, storable(camelCase(name), x, values)], integer(axis)));

/** The axes of `indices` replace `axis`: the first, unless another is named. */
export const take = picking("take", 0);
export const put = placing("put", 0);

/** out[i][j] = x[i][indices[i][j]], along the last axis unless another is named. */
export const gather = picking("gather", -1);
export const scatter = placing("scatter", -1);
export const scatterAdd = placing("scatter_add", -1);
