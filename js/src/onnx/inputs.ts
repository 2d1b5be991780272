// A run's inputs, as the core takes them. Host data is not uploaded here, so that int64 keeps its bits.
import { BYTES, checkArgument, fields, listOf, COUNT, RECORD, show } from "../core/arguments.js";
import { int64s, pack } from "../core/marshal.js";
import { join } from "../files/source.js";
import { ONNX_INPUT } from "../generated/abi.js";
import { shapeOf, type Nested, type Shape } from "../ops/create.js";
import type { Context } from "../runtime/context.js";
import { dtypeCode, hostCode, type TypedArray } from "../tensor/dtype.js";
import { Value, withHandles } from "../tensor/tensor.js";
import type { Port } from "./report.js";

/** Elements in row-major order. Those of bool are a Uint8Array. */
export interface HostData {
  data: TypedArray;
  shape: Shape;
}

/** A bare typed array has one axis. Numbers take the input's type. */
export type Input = Value | HostData | TypedArray | Nested;

const HOST_DATA = fields({ data: BYTES, shape: listOf("a list of sizes", COUNT) }, "data", "shape");

function fromNested(label: string, given: Nested, type: string): HostData {
  const shape = shapeOf(given);
  const values = ([given] as unknown[]).flat(Infinity).map(Number);
  if (type === "bool") return { data: Uint8Array.from(values, (value) => Number(value !== 0)), shape };
  if (!type.includes("int")) return { data: Float64Array.from(values), shape };
  const inexact = values.find((value) => !Number.isSafeInteger(value));
  if (inexact !== undefined) throw new RangeError(`${label} is ${type}, which cannot hold ${inexact} exactly`);
  return { data: int64s(values), shape };
}

function hostData(name: string, given: Exclude<Input, Value>, type: string): HostData {
  const label = `run: the input ${show(name)}`;
  if (ArrayBuffer.isView(given)) return { data: given, shape: [given.length] };
  if (Array.isArray(given) || typeof given === "number" || typeof given === "boolean") return fromNested(label, given, type);
  if (!RECORD.test(given)) throw new TypeError(`${label} must be a tensor, { data, shape }, a typed array or numbers, not ${show(given)}`);
  checkArgument(label, "it", HOST_DATA, given);
  const { data, shape } = given as HostData;
  if (shape.reduce((product, size) => product * size, 1) !== data.length)
    throw new RangeError(`${label} has ${data.length} elements, which do not fit the shape [${shape}]`);
  return { data, shape };
}

/** Lends `body` an array of `tnw_onnx_input`. */
export function withInputs<T>(
  context: Context, ports: readonly Port[], given: [name: string, input: Input][], body: (structs: Uint8Array) => T,
): T {
  const { core } = context;
  const copies: number[] = [];
  const lend = (pointer: number) => (copies.push(pointer), pointer);
  const copy = ({ buffer, byteOffset, byteLength }: ArrayBufferView) => lend(core.allocBytes(new Uint8Array(buffer, byteOffset, byteLength)));
  const types = new Map(ports.map(({ name, dtype }) => [name, dtype]));

  function describe(key: string, input: Input, tensor: number): Uint8Array {
    const name = lend(core.allocString(key));
    if (input instanceof Value) return pack(ONNX_INPUT, { name, tensor });
    const type = types.get(key) ?? "float32";
    const { data, shape } = hostData(key, input, type);
    const dtype = type === "bool" && hostCode(data) === dtypeCode("u8") ? dtypeCode("bool") : hostCode(data);
    return pack(ONNX_INPUT, { name, dtype, shape: copy(int64s(shape)), rank: shape.length, data: copy(data) });
  }

  try {
    return withHandles(given.map(([, input]) => (input instanceof Value ? input : undefined)), (_, handles) =>
      body(join(given.map(([name, input], i) => describe(name, input, handles[i])))), context);
  } finally {
    for (const pointer of copies) core.free(pointer);
  }
}
