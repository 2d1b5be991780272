// NumPy's indexing. C has the rules; this reads a key, and lends its tensors.
import { ANYTHING, BOUND, checkArgument, checked, fields, INTEGER, RECORD, show, type Bound } from "../core/arguments.js";
import { bound, int64, pack } from "../core/marshal.js";
import * as abi from "../generated/abi.js";
import type { Context } from "../runtime/context.js";
import { adopt, awaitResult, OPERAND, storable, VALUE, Value, withHandles, type Operand, type Tensor } from "../tensor/tensor.js";
import { tensor, type Nested } from "./create.js";

/** Python's start:stop:step. */
export interface Slice {
  start?: Bound;
  stop?: Bound;
  step?: Bound;
}

/**
 * An integer; a slice, also as text such as "1:" or "::-1"; "..."; null for a new axis; or integer
 * positions or a bool mask, as a tensor or as nested arrays.
 */
export type KeyItem = number | string | Slice | null | Value | readonly Nested[];

/** What stands between Python's brackets, as a list. An item that is no array may stand alone. */
export type Key = readonly KeyItem[] | Exclude<KeyItem, readonly Nested[]>;

const SLICE = fields({ start: BOUND, stop: BOUND, step: BOUND });
const SLICE_TEXT = /^\s*(-?\d+)?\s*:\s*(-?\d+)?\s*(?::\s*(-?\d+)?\s*)?$/;

/** A bound of any size is clipped, as in Python. */
const clipped = (value: Bound | string) =>
  bound(value === undefined || value === null ? null : Math.min(Math.max(Number(value), -(2 ** 62)), 2 ** 62));

function packed(caller: string, item: unknown, handle: number): Uint8Array {
  const { KEY_ITEM, KEY_KIND } = abi;
  const slice = (...[start, stop, step]: (Bound | string)[]) =>
    pack(KEY_ITEM, { kind: KEY_KIND.slice, start: clipped(start), stop: clipped(stop), step: clipped(step) });
  if (item instanceof Value) return pack(KEY_ITEM, { kind: KEY_KIND.tensor, tensor: handle });
  if (item === null) return pack(KEY_ITEM, { kind: KEY_KIND.new_axis });
  if (item === "...") return pack(KEY_ITEM, { kind: KEY_KIND.ellipsis });
  if (INTEGER.test(item)) return pack(KEY_ITEM, { kind: KEY_KIND.integer, start: int64(item as number) });
  const text = typeof item === "string" && SLICE_TEXT.exec(item);
  if (text) return slice(...text.slice(1));
  if (!RECORD.test(item))
    throw new TypeError(`${caller}: a key holds integers, slices such as "1:5:2", "...", null, tensors and arrays, not ${show(item)}`);
  checkArgument(caller, "a slice", SLICE, item);
  const { start, stop, step } = item as Slice;
  return slice(start, stop, step);
}

function uploaded(data: readonly Nested[], context: Context): Tensor {
  const values = (data as unknown[]).flat(Infinity);
  const isMask = values.length > 0 && values.every((value) => typeof value === "boolean");
  return tensor(data, { dtype: isMask ? "bool" : "i32", context });
}

/** Calls tnw_`name` with `x`, the key and any values, and passes what it gives to `finish`. */
function callWithKey<T>(
  caller: string, name: string, x: Value, key: Key, values: Operand[], finish: (context: Context, result: number) => T,
): T {
  const items: unknown[] = Array.isArray(key) ? [...key] : [key];
  const uploads: Tensor[] = [];
  try {
    items.forEach((item, i) => Array.isArray(item) && uploads.push((items[i] = uploaded(item, x.context))));
    const tensors = items.map((item) => (item instanceof Value ? item : undefined));
    return withHandles([x, ...tensors, ...values.map((each) => storable(caller, x, each))], (context, [handle, ...rest]) => {
      const bytes = new Uint8Array(items.length * abi.KEY_ITEM.bytes);
      items.forEach((item, i) => bytes.set(packed(caller, item, rest[i]), i * abi.KEY_ITEM.bytes));
      return finish(context, context.call(name, handle, bytes, items.length, ...rest.slice(items.length)));
    });
  } finally {
    for (const upload of uploads) upload.dispose();
  }
}

const READ = { x: VALUE, key: ANYTHING };
const WRITE = { ...READ, values: OPERAND };

/** NumPy's x[key]: `x.index([0, "1:", null])` is x[0, 1:, None]. For a mask, use `indexAsync`. */
export const index = checked("index", READ, (x: Value, key: Key): Tensor => callWithKey("index", "index", x, key, [], adopt));

/** `index` with masks, whose true elements the device has to count. No scope owns the result. */
export const indexAsync = checked("indexAsync", READ, (x: Value, key: Key): Promise<Tensor> =>
  callWithKey("indexAsync", "index_async", x, key, [], awaitResult));

/**
 * `x`, with x[key] replaced by `values`. The key may have a mask if that is its one tensor, and all
 * the places that it picks get the same values; else use `setIndexAsync`.
 */
export const setIndex = checked("setIndex", WRITE, (x: Value, key: Key, values: Operand): Tensor =>
  callWithKey("setIndex", "set_index", x, key, [values], adopt));

/** `setIndex` with any masks. No scope owns the result. */
export const setIndexAsync = checked("setIndexAsync", WRITE, (x: Value, key: Key, values: Operand): Promise<Tensor> =>
  callWithKey("setIndexAsync", "set_index_async", x, key, [values], awaitResult));
