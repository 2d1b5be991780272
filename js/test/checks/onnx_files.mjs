// Tiny ONNX files. The numbers are those of the fields in onnx.proto.

export const [FLOAT, INT64, BOOL] = [1, 7, 9];

const varint = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
const integer = (field, n) => [...varint(field << 3), ...varint(n)];
const text = (field, value) => message(field, [...new TextEncoder().encode(value)]);
const pair = (field, key, value) => message(field, text(1, key), text(2, value));

function message(field, ...parts) {
  const bytes = parts.flat();
  return [varint((field << 3) | 2), varint(bytes.length), bytes].flat();
}

function port(field, name, type, shape) {
  const sizes = shape.map((size) => message(1, typeof size === "string" ? text(2, size) : size === null ? [] : integer(1, size)));
  return message(field, text(1, name), message(2, message(1, integer(1, type), message(2, ...sizes))));
}

export const input = (...args) => port(11, ...args);
export const output = (...args) => port(12, ...args);
export const node = (op, inputs, result) => message(1, ...inputs.map((name) => text(1, name)), text(2, result), text(4, op));
export const bytesOf = (floats) => new Uint8Array(Float32Array.from(floats).buffer);

/** Floats, or the location of a file that holds them. */
export function weight(name, shape, content) {
  const data = typeof content === "string" ? [pair(13, "location", content), integer(14, 1)] : [message(9, [...bytesOf(content)])];
  return message(5, ...shape.map((size) => integer(1, size)), integer(2, FLOAT), text(8, name), ...data);
}

export const file = (...graph) => Uint8Array.from([integer(1, 8), pair(14, "author", "test"), message(7, ...graph), message(8, integer(2, 17))].flat());

export const WEIGHT = [1, 2, 3, -4, 5, -6];
export const ROWS = { x: [[1, 0], [1, 1]] };
export const LAYER_OF_ROWS = [1, 3, 5, 0, 8, 0];

/** y = relu(x @ w + b) */
export const layer = (w = WEIGHT) => file(
  node("MatMul", ["x", "w"], "product"), node("Add", ["product", "b"], "sum"), node("Relu", ["sum"], "y"),
  weight("w", [2, 3], w), weight("b", [3], [0, 1, 2]), input("x", FLOAT, ["rows", 2]), output("y", FLOAT, [null, 3]),
);
