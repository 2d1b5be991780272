// Encodes the works as ONNX models. The numbers are those of the fields in onnx.proto.
import { resultShape } from "./works.mjs";

const FLOAT = 1;
const INT_ATTRIBUTE = 2;
const IR_VERSION = 8;
const OPSET = 17;

const varint = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
const integer = (field, n) => [...varint(field << 3), ...varint(n)];
const text = (field, value) => message(field, [...new TextEncoder().encode(value)]);

function message(field, ...parts) {
  const bytes = parts.flat();
  return [...varint((field << 3) | 2), ...varint(bytes.length), ...bytes];
}

function node(op, inputs, output, ...attributes) {
  const names = inputs.map((name) => text(1, name));
  return message(1, ...names, text(2, output), text(4, op), ...attributes);
}

function tensorInfo(field, name, shape) {
  const dims = message(2, ...shape.map((size) => message(1, integer(1, size))));
  return message(field, text(1, name), message(2, message(1, integer(1, FLOAT), dims)));
}

const DROP_DIMS = message(5, text(1, "keepdims"), integer(3, 0), integer(20, INT_ATTRIBUTE));
const NODES = {
  matmul: [node("MatMul", ["a", "b"], "y")],
  sum: [node("ReduceSum", ["a"], "y", DROP_DIMS)],
  chain: [
    node("Mul", ["a", "b"], "product"),
    node("Add", ["product", "a"], "total"),
    node("Tanh", ["total"], "squashed"),
    node("Mul", ["squashed", "b"], "y"),
  ],
};

/** The model takes `a` and, unless it is a sum, `b`. It gives `y`. */
export function encodeModel(work) {
  const names = work.op === "sum" ? ["a"] : ["a", "b"];
  const inputs = names.map((name) => tensorInfo(11, name, work.shape));
  const output = tensorInfo(12, "y", resultShape(work));
  const graph = message(7, ...NODES[work.op], text(2, work.op), ...inputs, output);
  return Uint8Array.from([...integer(1, IR_VERSION), ...graph, ...message(8, integer(2, OPSET))]);
}
