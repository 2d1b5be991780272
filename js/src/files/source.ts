// A file's bytes, read once from the front.
import { kind, tagOf } from "../core/arguments.js";
import { beingStored, type Downloads } from "./downloads.js";
import { openLocal, readWhole, streamOf } from "./local.js";

/** A string is a URL, or in Node a path. */
export type FileSource = string | URL | Response | Blob | ArrayBuffer | ArrayBufferView;

/** @internal */
export const SOURCE = kind("a URL, a path, a Response, a Blob or bytes", (value) =>
  ArrayBuffer.isView(value) || ["String", "URL", "Response", "Blob", "File", "ArrayBuffer", "SharedArrayBuffer"].includes(tagOf(value)));

export const PIECE = 4 << 20;

/** The browser holds written bytes until the device has taken them, so a loader waits after this many. */
export const BYTES_IN_FLIGHT = 64 << 20;

/** Explains a broken download, for which a browser says only "network error". */
export function cutShort(cause: unknown): never {
  throw cause instanceof TypeError ? new RangeError("the file is cut short: its download failed", { cause }) : cause;
}

/** It keeps the model's query, which may hold a version or a token. */
export function besideUrl(model: URL, location: string): URL {
  return new URL(`./${location.split("/").map(encodeURIComponent).join("/")}${model.search}`, model);
}

export class Source {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  readonly #isStored: boolean;
  #held: Uint8Array;
  position = 0;

  /** `sizeIsClaimed` if it is a response's Content-Length, which may be that of compressed bytes. */
  constructor(readonly size: number, data: Uint8Array | ReadableStream<Uint8Array>, readonly sizeIsClaimed = false) {
    this.#held = data instanceof Uint8Array ? data : new Uint8Array();
    this.#reader = data instanceof Uint8Array ? undefined : data.getReader();
    this.#isStored = beingStored.has(data);
  }

  /** The next `count` bytes, without advancing the position. */
  async peek(count: number): Promise<Uint8Array> {
    const chunks = [this.#held];
    let length = this.#held.length;
    while (length < count) {
      const chunk = (await this.#reader?.read().catch(cutShort))?.value;
      if (!chunk) break;
      chunks.push(chunk);
      length += chunk.length;
    }
    if (chunks.length > 1) this.#held = join(chunks);
    if (length < count) throw new RangeError(`the file is cut short: it ended after ${this.position + length} of ${this.size} bytes`);
    return this.#held.subarray(0, count);
  }

  /** The bytes up to the offset `end`, in pieces. */
  async *until(end: number): AsyncGenerator<Uint8Array> {
    while (this.position < end) {
      const piece = await this.peek(Math.min(end - this.position, PIECE));
      this.#held = this.#held.subarray(piece.length);
      this.position += piece.length;
      yield piece;
    }
  }

  /** The same file, read whole into memory to learn its true size. The position must still be 0. */
  async measured(): Promise<Source> {
    if (!this.sizeIsClaimed) return this;
    const rest = new ReadableStream({
      start: (stream) => stream.enqueue(this.#held),
      pull: async (stream) => {
        const { value } = await this.#reader!.read();
        return value ? stream.enqueue(value) : stream.close();
      },
    });
    return openSource(new Response(rest));
  }

  /** Reads what is left of a download, since only a whole one is cached. */
  async finish(): Promise<void> {
    while (this.#isStored && (await this.#reader!.read().catch(cutShort)).value);
  }

  close(): void {
    this.#reader?.cancel().catch(() => undefined); // A broken stream has thrown already.
  }
}

export function join(chunks: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    whole.set(chunk, at);
    at += chunk.length;
  }
  return whole;
}

async function openAddress(address: string | URL, downloads?: Downloads): Promise<Source> {
  const file = await openLocal(address);
  if (!file) return openSource(await (downloads ?? globalThis).fetch(address));
  const stats = await file.stat();
  return stats.isFile() ? new Source(stats.size, streamOf(file, stats)) : openSource(await readWhole(file));
}

/** @internal */
export async function openSource(from: FileSource, downloads?: Downloads): Promise<Source> {
  if (typeof from === "string" || from instanceof URL) return openAddress(from, downloads);
  if (from instanceof Response) {
    if (!from.ok) throw new Error(`cannot fetch ${from.url}: status ${from.status}`);
    // The parsers need the size, which a compressed response does not tell.
    const size = from.headers.has("content-encoding") ? 0 : Number(from.headers.get("content-length"));
    if (size && from.body) return new Source(size, from.body, true);
    from = await from.blob().catch(cutShort);
  }
  if (from instanceof Blob) return new Source(from.size, from.stream());
  const bytes = ArrayBuffer.isView(from)
    ? new Uint8Array(from.buffer, from.byteOffset, from.byteLength)
    : new Uint8Array(from);
  return new Source(bytes.length, bytes);
}
