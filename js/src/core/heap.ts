/** The WASM memory. Growth detaches views, so take one afresh after any call into C. */
import { CoreError, MEMORY } from "./error.js";

interface Allocator {
  memory: WebAssembly.Memory;
  malloc: (bytes: number) => number;
  free: (pointer: number) => void;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export class Heap {
  readonly #c: Allocator;
  #u8 = new Uint8Array(0);
  #view = new DataView(this.#u8.buffer);

  constructor(c: Allocator) {
    this.#c = c;
  }

  get u8(): Uint8Array<ArrayBuffer> {
    this.#refresh();
    return this.#u8;
  }

  /** Memory is little-endian. */
  get view(): DataView<ArrayBuffer> {
    this.#refresh();
    return this.#view;
  }

  #refresh(): void {
    if (this.#u8.length) return;
    this.#u8 = new Uint8Array(this.#c.memory.buffer);
    this.#view = new DataView(this.#u8.buffer);
  }

  /** Throws if there is no memory, where C would give NULL. */
  malloc(bytes: number): number {
    const pointer = bytes < 2 ** 31 ? this.#c.malloc(bytes || 1) : 0;
    if (!pointer) throw new CoreError(MEMORY, "out of host memory");
    return pointer;
  }

  free(pointer: number): void {
    this.#c.free(pointer);
  }

  /** NULL reads as "". */
  readString(pointer: number): string {
    const u8 = this.u8;
    const end = pointer && u8.indexOf(0, pointer);
    return decoder.decode(u8.subarray(pointer, end));
  }

  /** A copy that the caller frees. */
  allocString(text: string): number {
    return this.allocBytes(encoder.encode(text + "\0"));
  }

  /** A copy that the caller frees. */
  allocBytes(bytes: Uint8Array): number {
    const pointer = this.malloc(bytes.length);
    this.u8.set(bytes, pointer);
    return pointer;
  }

  /** Fills a C array of `room` characters, cutting the text to fit. */
  writeString(text: string, pointer: number, room: number): void {
    const place = this.u8.subarray(pointer, pointer + room - 1);
    this.u8[pointer + encoder.encodeInto(text, place).written] = 0;
  }
}
