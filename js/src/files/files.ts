// Tensors in files: .npy and safetensors, read and written, and GGUF, read.
import { BOOLEAN, checked, fields, FUNCTION, listOf, STRING } from "../core/arguments.js";
import { CONTEXT, current, type Context } from "../runtime/context.js";
import { downloading, type CacheOptions } from "./downloads.js";
import { quote, readHeader, withFile, type Entry, type FileInfo } from "./header.js";
import { BYTES_IN_FLIGHT, openSource, SOURCE, type FileSource, type Source } from "./source.js";
import { refuseLoneShard, withShards } from "./shards.js";
import { int64s } from "../core/marshal.js";
import { adopt, type Tensor } from "../tensor/tensor.js";

export type { FileInfo, FileTensor, MetadataItem } from "./header.js";
export { saveNpy, saveSafetensors } from "./save.js";
export type { FileSource } from "./source.js";

export interface LoadOptions extends CacheOptions {
  context?: Context;
  /** The tensors to load; left out, all. */
  names?: readonly string[];
  /** Hears how many of the file's bytes have been read. Throw to stop. */
  onProgress?: (done: number, total: number) => void;
}

/** The caller owns the tensors: no scope does. */
export interface LoadedFile extends FileInfo {
  tensors: Record<string, Tensor>;
}

class Loader {
  #waitedAt = 0;

  constructor(readonly context: Context, readonly source: Source, readonly options: LoadOptions) {}

  async #advance(end: number, use?: (piece: Uint8Array) => void): Promise<void> {
    const { context, source } = this;
    for await (const piece of source.until(end)) {
      use?.(piece);
      this.options.onProgress?.(source.position, source.size);
      await context.giveWay();
      if (source.position - this.#waitedAt < BYTES_IN_FLIGHT) continue;
      this.#waitedAt = source.position;
      await context.synchronize();
    }
  }

  async stream({ code, shape, offset, bytes }: Entry): Promise<Tensor> {
    const { context } = this;
    if (bytes) await this.#advance(offset);
    const upload = context.call("upload_begin", context.handle, code, int64s(shape), shape.length);
    try {
      await this.#advance(bytes && offset + bytes, (piece) => context.check("upload_write", upload, piece, piece.length));
    } catch (error) {
      context.call("release", context.call("upload_end", upload));
      throw error;
    }
    return adopt(context, context.call("upload_end", upload));
  }

  /** For the rare .npy file whose elements the core has to put in order. */
  async whole(entry: Entry): Promise<Tensor> {
    const { context, source } = this;
    const bytes = await source.peek(entry.offset + entry.bytes);
    this.options.onProgress?.(source.size, source.size);
    return withFile(context, bytes, bytes.length, (file) =>
      adopt(context, context.call("file_load", context.handle, file, 0)));
  }
}

/** In the order of the file, and checked before any is downloaded. */
function choose(entries: Entry[], names?: readonly string[]): Entry[] {
  const byName = new Map(entries.map((entry) => [entry.name, entry]));
  const chosen = [...new Set(names ?? byName.keys())].map((name) => {
    const entry = byName.get(name);
    if (!entry) throw new RangeError(`there is no tensor named ${quote(name)}`);
    if (!entry.code) throw new TypeError(`the tensor ${quote(name)} has the type ${entry.type}, which is not supported`);
    return entry;
  });
  return chosen.sort((a, b) => a.offset - b.offset);
}

const NPY_OPTIONS = { context: CONTEXT, onProgress: FUNCTION, cache: BOOLEAN };
const OPTIONS = { ...NPY_OPTIONS, names: listOf("a list of strings", STRING) };

type NamesIn = (file: number) => string[];

/** One file, and its size. */
async function loadOne(from: FileSource, options: LoadOptions, namesIn?: NamesIn): Promise<[LoadedFile, number]> {
  const { context = current() } = options;
  let source = await openSource(from, options.downloads);
  const tensors = new Map<string, Tensor>();
  try {
    let { names } = options;
    const inspect = namesIn && ((file: number) => (names = namesIn(file)));
    // A cross-origin response hides its Content-Encoding, so its size may be the compressed one.
    // If the header does not fit that size, measure the file and try again.
    const info = await readHeader(context, source, inspect).catch(async (error) => {
      if (!source.sizeIsClaimed) throw error;
      return readHeader(context, (source = await source.measured()), inspect);
    });
    if (!names) refuseLoneShard(info);
    const loader = new Loader(context, source, options);
    for (const entry of choose(info.entries, names)) {
      tensors.set(entry.name, await (entry.reordered ? loader.whole(entry) : loader.stream(entry)));
    }
    if (tensors.size === info.entries.length || source.position === source.size) await source.finish();
    await context.synchronize(); // Running out of device memory shows only now.
    return [{ ...info, tensors: Object.fromEntries(tensors) }, source.size];
  } catch (error) {
    for (const tensor of tensors.values()) tensor.dispose();
    throw error;
  } finally {
    source.close();
  }
}

/** @internal `namesIn` picks the tensors, given the core's file. */
export const loadChosen = async (from: FileSource, options: LoadOptions, namesIn: NamesIn): Promise<LoadedFile> =>
  (await loadOne(from, options, namesIn))[0];

/**
 * Streams a file to the device in pieces. Its format is found by its content. The address of any shard
 * of a split GGUF file loads them all.
 */
export const loadFile = checked("loadFile", { from: SOURCE, "options?": fields(OPTIONS) }, downloading(withShards(loadOne)));

/** Reads only the header. */
export const inspectFile = checked("inspectFile", { from: SOURCE, "context?": CONTEXT },
  async (from: FileSource, context?: Context): Promise<FileInfo> =>
    loadFile(from, { context, names: [] }));

/** The one tensor of a .npy file. */
export const loadNpy = checked("loadNpy", { from: SOURCE, "options?": fields(NPY_OPTIONS) },
  async (from: FileSource, options: Omit<LoadOptions, "names"> = {}): Promise<Tensor> => {
    return (await loadFile(from, { ...options, names: [""] })).tensors[""];
  });
