// Bytes that a struct points to must lie in the core's memory.
import type { Context } from "../runtime/context.js";

/** @internal */
export type Copy = (bytes?: Uint8Array) => [address: number, length: number];

/** @internal Lends copies of bytes in the core's memory, for the time of `use`. */
export function withCopies<T>({ core }: Context, use: (copy: Copy) => T): T {
  const copies: number[] = [];
  try {
    return use((bytes) => (bytes ? [copies[copies.push(core.allocBytes(bytes)) - 1], bytes.length] : [0, 0]));
  } finally {
    for (const copy of copies) core.free(copy);
  }
}
