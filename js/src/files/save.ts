// Tensors to the bytes of a file.
import { ANYTHING, checkArgument, checked, kind, RECORD, STRING } from "../core/arguments.js";
import { SAVE_OPTIONS } from "../generated/abi.js";
import { current, type Argument, type Context } from "../runtime/context.js";
import { VALUE as BAD_VALUE } from "../core/error.js";
import { dtypeCode } from "../tensor/dtype.js";
import { join } from "./source.js";
import { pack, pointers } from "../core/marshal.js";
import { cast } from "../ops/ops.js";
import { scope } from "../tensor/resource.js";
import { VALUE, withHandles, type Value } from "../tensor/tensor.js";
import { named, type Tree } from "../tensor/tree.js";

const widthOf = ({ context, dtype }: Value) => Number(context.call("dtype_bytes", dtypeCode(dtype), 1n));

/** Calls a C function whose last argument takes the size of the header that it gives. */
function header(context: Context, name: string, ...args: Argument[]): Uint8Array {
  const { core } = context;
  const size = core.malloc(4);
  try {
    const start = context.call(name, ...args, size);
    if (!start) throw context.lastError(BAD_VALUE);
    return core.u8.slice(start, start + core.view.getUint32(size, true));
  } finally {
    core.free(size);
  }
}

/** @internal Gives `use` a C array of each list of strings. */
export function withStrings<T>({ core }: Context, lists: string[][], use: (arrays: number[]) => T): T {
  const owned: number[] = [];
  const own = (pointer: number) => (owned.push(pointer), pointer);
  const string = (text: string) => {
    if (text.includes("\0")) throw new RangeError("save: names and metadata cannot hold NUL");
    return own(core.allocString(text));
  };
  try {
    return use(lists.map((list) => own(core.allocBytes(new Uint8Array(pointers(list.map(string)).buffer)))));
  } finally {
    for (const pointer of owned) core.free(pointer);
  }
}

/** NumPy has no bf16, so that is written as f32, which is exact. */
export const saveNpy = checked("saveNpy", { value: VALUE }, async (value: Value): Promise<Uint8Array<ArrayBuffer>> => {
  const head = withHandles([value], (context, [handle]) => header(context, "npy_header", handle));
  const { data } = scope(() => ({ data: (value.dtype === "bf16" ? cast(value, "f32") : value).bytes() }));
  return join([head, await data]);
});

const METADATA = kind("an object of strings", (value) => RECORD.test(value) && Object.values(value as object).every(STRING.test));

/** A tensor's name is its path in the tree. Variables are saved as they are at the call. */
export const saveSafetensors = checked("saveSafetensors", { tensors: ANYTHING, "metadata?": METADATA }, async (
  tensors: Tree<Value>,
  metadata: Record<string, string> = {},
): Promise<Uint8Array<ArrayBuffer>> => {
  const byName = named(tensors);
  byName.forEach((value, name) => checkArgument("save", `"${name}"`, VALUE, value));
  const values = [...byName.values()];
  const context = values[0]?.context ?? current();
  const lists = [[...byName.keys()], Object.keys(metadata), Object.values(metadata)];
  const head = withStrings(context, lists, ([names, keys, texts]) => {
    const options = pack(SAVE_OPTIONS, { metadataCount: lists[1].length, metadataKeys: keys, metadataValues: texts });
    return withHandles(values, (_, handles) =>
      header(context, "safetensors_header", context.handle, names, pointers(handles), handles.length, options), context);
  });
  values.sort((a, b) => widthOf(b) - widthOf(a));
  return join([head, ...(await Promise.all(values.map((value) => value.bytes())))]);
});
