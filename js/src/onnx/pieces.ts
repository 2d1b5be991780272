// A file's bytes in pieces, as they arrive. Unlike files/source.ts, this needs no size in advance.
import type { Downloads } from "../files/downloads.js";
import { localPath } from "../files/local.js";
import { cutShort, openSource, PIECE, type FileSource } from "../files/source.js";

/** A string is a URL, or in Node a path. */
export type ModelSource = FileSource | ReadableStream<Uint8Array>;

export interface Pieces {
  /** What the source claims, if anything. */
  size: number | undefined;
  pieces: AsyncIterable<Uint8Array>;
  close(): void;
}

async function* piecesOf(reader: ReadableStreamDefaultReader<Uint8Array>): AsyncGenerator<Uint8Array> {
  for (;;) {
    const { done, value } = await reader.read().catch(cutShort);
    if (done) return;
    if (!(value instanceof Uint8Array)) throw new TypeError("onnx.load: a stream must give Uint8Arrays");
    for (let at = 0; at < value.length; at += PIECE) yield value.subarray(at, at + PIECE);
  }
}

function fromStream(stream: ReadableStream<Uint8Array>, size?: number): Pieces {
  const reader = stream.getReader();
  return { size, pieces: piecesOf(reader), close: () => void reader.cancel().catch(() => undefined) }; // A broken stream has thrown already.
}

/** @internal */
export async function openPieces(from: ModelSource, downloads: Downloads): Promise<Pieces> {
  if (from instanceof ReadableStream) return fromStream(from);
  if ((typeof from === "string" || from instanceof URL) && !localPath(from)) from = await downloads.fetch(from);
  if (from instanceof Response && from.ok && from.body) {
    const size = from.headers.has("content-encoding") ? 0 : Number(from.headers.get("content-length"));
    return fromStream(from.body, size || undefined);
  }
  const source = await openSource(from);
  return { size: source.size, pieces: source.until(source.size), close: () => source.close() };
}
