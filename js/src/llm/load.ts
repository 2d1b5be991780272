// Streams a model to the device. The core asks for ranges of its files, and holds one piece at a time.
import { checked, COUNT32, fields, FUNCTION, oneOf, show } from "../core/arguments.js";
import { CoreError } from "../core/error.js";
import { pack, unpack } from "../core/marshal.js";
import { downloading } from "../files/downloads.js";
import { BYTES_IN_FLIGHT, type Source } from "../files/source.js";
import { LLM_INFO, LLM_OPTIONS, LLM_RANGE, type LlmRange } from "../generated/abi.js";
import { CONTEXT, current, type Context } from "../runtime/context.js";
import { dtypeCode } from "../tensor/dtype.js";
import { findFolder, FOLDER_OPTIONS, MODEL_SOURCE, type Folder, type FolderOptions, type ModelSource } from "./folder.js";
import { Model } from "./model.js";

export interface LoadOptions extends FolderOptions {
  context?: Context;
  /** Quantises float matrices as they load. */
  quantize?: "q8_0" | "q4_0";
  /** The most tokens of a prompt and its answer: by default 4096, or what the model was trained for if that is less. */
  contextLength?: number;
  /** Hears how many of the weights' bytes have been read. */
  onProgress?: (done: number, total: number) => void;
}

/** Has one file open at a time, as a browser makes few connections to a server. */
class Reader {
  #name: string | undefined;
  #source: Source | undefined;
  readonly #sizes = new Map<string, number>();
  #measures = false;

  constructor(readonly folder: Folder) {}

  /** The file, at or before `offset`. */
  async open(name: string, offset = 0): Promise<Source | undefined> {
    if (name === this.#name && this.#source && this.#source.position <= offset) return this.#source;
    if (name !== this.#name) await this.finish();
    this.close();
    [this.#name, this.#source] = [name, await this.folder.open(name)];
    if (this.#measures && this.#source?.sizeIsClaimed) this.#source = await this.#source.measured();
    const size = this.#source?.size ?? -1;
    if (size !== (this.#sizes.get(name) ?? size)) throw new Error(`${show(name)} changed while it was read`);
    this.#sizes.set(name, size);
    return this.#source;
  }

  /** Stops trusting the sizes that responses claim, if the open file's may be wrong. */
  async measure(): Promise<boolean> {
    if (!this.#source?.sizeIsClaimed || this.#source.position) return false;
    this.#source = await this.#source.measured();
    this.#sizes.clear();
    return (this.#measures = true);
  }

  /** For a file whose weights have been read, and not its header alone. */
  async finish(): Promise<void> {
    if (this.#source?.position) await this.#source.finish();
  }

  /** This also ends a read that has stalled. */
  readonly close = () => this.#source?.close();
}

class Loader {
  readonly #handle: number;
  #inFlight = 0;

  constructor(readonly context: Context, readonly reader: Reader, readonly options: LoadOptions) {
    const settings = pack(LLM_OPTIONS, { quantize: options.quantize && dtypeCode(options.quantize), contextLength: options.contextLength });
    this.#handle = context.call("llm_begin", context.handle, reader.folder.gguf ?? 0, settings);
  }

  #progress(): { bytes: number; bytesLoaded: number } {
    return unpack(this.context.core, LLM_INFO, this.context.call("llm_describe", this.#handle));
  }

  /** Gives whether the core took it. */
  #write(piece: Uint8Array): boolean {
    return !this.context.call("llm_write", this.#handle, piece, piece.length);
  }

  async #stream(source: Source, { offset, bytes }: LlmRange): Promise<void> {
    const { onProgress, signal } = this.options;
    for await (const skipped of source.until(offset)) void skipped;
    for await (const piece of source.until(offset + bytes)) {
      signal?.throwIfAborted();
      if (!this.#write(piece)) return;
      const progress = this.#progress();
      onProgress?.(progress.bytesLoaded, progress.bytes);
      await this.context.giveWay();
      if ((this.#inFlight += piece.length) < BYTES_IN_FLIGHT) continue;
      this.#inFlight = 0;
      await this.context.synchronize();
    }
  }

  async #answer(range: LlmRange): Promise<void> {
    const { file, offset, bytes } = range;
    const source = await this.reader.open(file, offset);
    this.options.signal?.throwIfAborted();
    if (!bytes) this.context.call("llm_set_size", this.#handle, BigInt(source?.size ?? -1));
    else if (this.#progress().bytes) await this.#stream(source!, range);
    // A header is read past its end, so its bytes are kept for the weights that follow it.
    else this.#write((await source!.peek(offset + bytes)).subarray(offset));
  }

  async load(): Promise<Model> {
    const { context } = this;
    const handle = this.#handle;
    try {
      for (let at; (at = context.call("llm_wanted", handle));) await this.#answer(unpack(context.core, LLM_RANGE, at));
      const code = context.call("llm_status", handle);
      if (code) throw new CoreError(code, context.text(context.call("llm_error", handle)));
      await this.reader.finish();
      await context.synchronize(); // Running out of device memory shows only now.
      this.options.signal?.throwIfAborted();
      return new Model(context, handle);
    } catch (error) {
      context.call("llm_close", handle);
      throw error;
    }
  }
}

const OPTIONS = fields({ context: CONTEXT, quantize: oneOf("q8_0", "q4_0"), contextLength: COUNT32, onProgress: FUNCTION, ...FOLDER_OPTIONS });

/** Streams a language model to the device. One that is not supported rejects with the kind "unsupported". */
export const load = checked("llm.load", { from: MODEL_SOURCE, "options?": OPTIONS },
  downloading(async (from: ModelSource, options: LoadOptions = {}): Promise<Model> => {
    const { context = current(), signal } = options;
    const reader = new Reader(await findFolder(from, options));
    const attempt = () => new Loader(context, reader, options).load();
    signal?.addEventListener("abort", reader.close);
    try {
      return await attempt().catch(async (error) => {
        // A response from another origin hides its Content-Encoding, so its size may be the compressed one.
        if (error instanceof CoreError && error.kind === "format" && await reader.measure()) return attempt();
        throw error;
      });
    } catch (error) {
      signal?.throwIfAborted(); // An abort can cause any other error.
      throw error;
    } finally {
      signal?.removeEventListener("abort", reader.close);
      reader.close();
    }
  }));
