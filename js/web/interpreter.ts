// Turns a parsed expression into tensor ops. Only the functions listed here can be reached.
import * as tw from "tenweft";

import type { Expression } from "./parser.js";

type Apply = (operands: tw.Operand[]) => tw.Tensor;

const asTensor = (x: tw.Operand) => (x instanceof tw.Value ? x : tw.tensor(x));

const { abs, cos, erf, exp, floor, gelu, log, relu, sigmoid, silu, sin, sqrt, tanh } = tw;
const { add, greater, less, matmul, maximum, minimum } = tw;
const { argmax, cumsum, max, mean, min, softmax, sort, std, sum } = tw;

const transpose = (x: tw.Operand) => (asTensor(x).shape.length < 2 ? tw.mul(x, 1) : asTensor(x).transpose());
const UNARY = { abs, cos, erf, exp, floor, gelu, log, negative: tw.neg, relu, sigmoid, silu, sin, sqrt, tanh, transpose };
const BINARY = { add, subtract: tw.sub, multiply: tw.mul, divide: tw.div, power: tw.pow, greater, less, matmul, maximum, minimum };
const TERNARY = { clip: tw.clip, where: tw.where };
const ALONG_AXIS = { argmax, cumsum, max, mean, min, softmax, sort, std, sum };

function withCount(count: number, ops: Record<string, (...operands: tw.Operand[]) => tw.Tensor>) {
  return Object.entries(ops).map(([name, op]): [string, Apply] => [name, (operands) => {
    if (operands.length !== count) throw new Error(`${name} takes ${count}, not ${operands.length}, arguments`);
    return op(...operands);
  }]);
}

function withAxis(ops: Record<string, (x: tw.Value, axis?: number) => tw.Tensor>) {
  return Object.entries(ops).map(([name, op]): [string, Apply] => [name, ([x, axis, ...extra]) => {
    if (extra.length || (axis !== undefined && !Number.isInteger(axis)))
      throw new Error(`${name} takes a tensor and, if you like, a whole number as the axis`);
    return op(asTensor(x), axis as number | undefined);
  }]);
}

const FUNCTIONS = new Map([...withCount(1, UNARY), ...withCount(2, BINARY), ...withCount(3, TERNARY), ...withAxis(ALONG_AXIS)]);

function lookUp<T>(table: Map<string, T>, kind: string, name: string): T {
  const found = table.get(name);
  if (!found) throw new Error(`There is no ${kind} “${name}”. Try ${[...table.keys()].sort().join(", ")}.`);
  return found;
}

/** Numbers stay plain for as long as they can, so that they become constants in the kernel. */
function operand(expression: Expression, tensors: Map<string, tw.Tensor>): tw.Operand {
  if (expression.kind === "number") return expression.value;
  if (expression.kind === "name") return lookUp(tensors, "tensor", expression.name);
  const apply = lookUp(FUNCTIONS, "function", expression.name);
  return apply(expression.operands.map((inner) => operand(inner, tensors)));
}

export function interpret(expression: Expression, tensors: Map<string, tw.Tensor>): tw.Value {
  return asTensor(operand(expression, tensors));
}
