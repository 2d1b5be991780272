// A file's header, parsed by the core and copied out of it.
import { unpack } from "../core/marshal.js";
import { FILE_TENSOR, METADATA, METADATA_KIND } from "../generated/abi.js";
import type { Context } from "../runtime/context.js";
import { CoreError } from "../core/core.js";
import type { Source } from "./source.js";

export interface FileTensor {
  name: string;
  /** As stored: "f32", "q6_k", ... */
  type: string;
  shape: number[];
  offset: number;
  bytes: number;
}

/** An integer that a number cannot hold is a bigint. An array within an array is null. */
export type MetadataItem = number | bigint | boolean | string | null;

export interface FileInfo {
  format: "npy" | "safetensors" | "gguf";
  entries: FileTensor[];
  metadata: Record<string, MetadataItem | MetadataItem[]>;
}

export interface Entry extends FileTensor {
  /** The core's dtype; 0 if it cannot be loaded. */
  code: number;
  /** In Fortran order or big-endian, as only .npy can be. */
  reordered: boolean;
}

type Header = Omit<FileInfo, "entries"> & { entries: Entry[] };

/** Opens a file from its first bytes, for the time of `use`. */
export function withFile<T>(context: Context, head: Uint8Array, size: number, use: (file: number) => T): T {
  const data = context.core.allocBytes(head);
  const file = context.call("file_open_memory", data, head.length, BigInt(size));
  try {
    return use(file);
  } finally {
    context.call("file_close", file);
    context.core.free(data);
  }
}

function readEntry(context: Context, at: number): Entry {
  const { name, type, dtype, rank, shape, offset, bytes, columnMajor, bigEndian } = unpack(context.core, FILE_TENSOR, at);
  const sizes = Array.from(new BigInt64Array(context.core.u8.buffer, shape, rank), Number);
  return { name, type, code: dtype, shape: sizes, offset, bytes, reordered: columnMajor || bigEndian };
}

// A token may start with a byte order mark, or hold NULs.
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

function readItem(context: Context, entry: number, kind: number, index: bigint, out: number): MetadataItem {
  const { view, u8 } = context.core;
  if (kind === METADATA_KIND.string) {
    const start = context.call("metadata_string", entry, index, out);
    return decoder.decode(u8.subarray(start, start + view.getUint32(out, true)));
  }
  if (!context.call("metadata_number", entry, index, out)) return null;
  const value = view.getFloat64(out, true);
  if (kind === METADATA_KIND.bool) return value !== 0;
  const isWide = !Number.isSafeInteger(value) && context.call("metadata_integer", entry, index, out);
  return isWide ? view.getBigInt64(out, true) : value;
}

function readMetadata(context: Context, file: number): FileInfo["metadata"] {
  const out = context.core.malloc(8);
  const pairs = Array.from({ length: context.call("file_metadata_count", file) }, (_, i) => {
    const entry = context.call("file_metadata_at", file, i);
    const { key, kind, isArray, count } = unpack(context.core, METADATA, entry);
    const items = Array.from({ length: count }, (_, k) => readItem(context, entry, kind, BigInt(k), out));
    return [key, isArray ? items : items[0]] as const;
  });
  context.core.free(out);
  return Object.fromEntries(pairs);
}

/** The header, or the number of bytes to try again with. */
function parse(context: Context, file: number): Header | number {
  const wanted = Number(context.core.exports.tnw_file_bytes_wanted(file));
  if (wanted) return wanted;
  const status = context.call("file_status", file);
  if (status) throw new CoreError(status, context.text(context.call("file_error", file)));
  const length = context.call("file_tensor_count", file);
  return {
    format: context.text(context.call("file_format", file)) as FileInfo["format"],
    entries: Array.from({ length }, (_, i) => readEntry(context, context.call("file_tensor_at", file, i))),
    metadata: readMetadata(context, file),
  };
}

/** `inspect` gets the core's file, if it opens. */
export async function readHeader(context: Context, source: Source, inspect?: (file: number) => void): Promise<Header> {
  let result: Header | number = Math.min(source.size, 1 << 16);
  while (typeof result === "number") {
    const head: Uint8Array = await source.peek(result);
    result = withFile(context, head, source.size, (file) => {
      const parsed = parse(context, file);
      if (typeof parsed !== "number") inspect?.(file);
      return parsed;
    });
  }
  return result;
}

/** Escapes what could steer a terminal, as the core's messages do. */
export const quote = (name: string) =>
  JSON.stringify(name).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
