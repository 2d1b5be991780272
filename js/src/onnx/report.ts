// What a model holds, copied out of the core's report.
import type { Heap } from "../core/heap.js";
import { POINTER_BYTES, unpack, type Layout } from "../core/marshal.js";
import { ONNX_INFO, ONNX_PORT, ONNX_PROPERTY, type OnnxPort } from "../generated/abi.js";

/** An input or an output, as the file states it. */
export interface Port {
  readonly name: string;
  /** ONNX's type, by NumPy's name: "float32", "int64", "bool" and so on. */
  readonly dtype: string;
  /** Each a size, its name or null. Null if the file states no rank. */
  readonly shape: readonly (number | string | null)[] | null;
}

export interface Report {
  inputs: readonly Port[];
  outputs: readonly Port[];
  metadata: Readonly<Record<string, string>>;
  weights: OnnxPort[];
}

function portOf(heap: Heap, { name, type, rank, shape, symbols }: OnnxPort): Port {
  function sizeAt(axis: number): number | string | null {
    const size = Number(heap.view.getBigInt64(shape + 8 * axis, true));
    return size >= 0 ? size : heap.readString(heap.view.getUint32(symbols + POINTER_BYTES * axis, true)) || null;
  }
  return Object.freeze({ name, dtype: type, shape: rank < 0 ? null : Array.from({ length: rank }, (_, axis) => sizeAt(axis)) });
}

export function readReport(heap: Heap, address: number): Report {
  const info = unpack(heap, ONNX_INFO, address);
  const list = <T>(layout: Layout<T>, at: number, length: number) =>
    Array.from({ length }, (_, i) => unpack(heap, layout, at + i * layout.bytes));
  const ports = (at: number, length: number) => Object.freeze(list(ONNX_PORT, at, length).map((port) => portOf(heap, port)));
  return {
    inputs: ports(info.inputs, info.inputCount),
    outputs: ports(info.outputs, info.outputCount),
    metadata: Object.fromEntries(list(ONNX_PROPERTY, info.metadata, info.metadataCount).map(({ key, value }) => [key, value])),
    weights: list(ONNX_PORT, info.weights, info.weightCount),
  };
}
