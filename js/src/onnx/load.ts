// Streams a model to the device: its file, and then its external data.
import { BOOLEAN, checked, either, fields, FUNCTION, kind, oneOf, RECORD, show, SIGNAL, tagOf } from "../core/arguments.js";
import { CoreError, messageOf } from "../core/error.js";
import { pack } from "../core/marshal.js";
import { downloading, type CacheOptions } from "../files/downloads.js";
import { BYTES_IN_FLIGHT, SOURCE } from "../files/source.js";
import { ONNX_OPTIONS } from "../generated/abi.js";
import { CONTEXT, current, type Context } from "../runtime/context.js";
import { dtypeCode } from "../tensor/dtype.js";
import { findExternal } from "./external.js";
import { Model } from "./model.js";
import { openPieces, type ModelSource, type Pieces } from "./pieces.js";

export type { ModelSource };

export interface LoadOptions extends CacheOptions {
  context?: Context;
  /** Stores large f32 weights as f16. The arithmetic stays in f32. */
  dtype?: "f16";
  /** Files by the names that the model has for them. Any other is looked for beside the model's URL or path. */
  externalData?: Readonly<Record<string, ModelSource>>;
  /** Hears how many bytes have been read. The total grows with each file, and is undefined if one's size is unknown. */
  onProgress?: (done: number, total: number | undefined) => void;
  signal?: AbortSignal;
}

/** Gives undefined for external data that it does not have. */
type FindBeside = (location: string) => Promise<ModelSource | undefined>;

class Loader {
  readonly handle: number;
  #done = 0;
  #waitedAt = 0;

  constructor(readonly context: Context, readonly options: LoadOptions, readonly beside?: FindBeside) {
    const dtype = options.dtype ? dtypeCode(options.dtype) : 0;
    this.handle = context.call("onnx_begin", context.handle, pack(ONNX_OPTIONS, { dtype }));
  }

  #check(): void {
    const { context, handle } = this;
    const code = context.call("onnx_status", handle);
    if (code) throw new CoreError(code, context.text(context.call("onnx_error", handle)));
  }

  async #write({ size, pieces }: Pieces): Promise<void> {
    const { context, options } = this;
    const total = size && this.#done + size;
    for await (const piece of pieces) {
      options.signal?.throwIfAborted();
      if (context.call("onnx_write", this.handle, piece, piece.length)) this.#check();
      this.#done += piece.length;
      // A cross-origin response may claim the size that it has when compressed.
      options.onProgress?.(this.#done, total && this.#done <= total ? total : undefined);
      await context.giveWay();
      if (this.#done - this.#waitedAt < BYTES_IN_FLIGHT) continue;
      this.#waitedAt = this.#done;
      await context.synchronize();
    }
  }

  async #stream(file: Pieces): Promise<void> {
    const { signal } = this.options;
    signal?.addEventListener("abort", file.close); // That ends a read which has stalled.
    try {
      signal?.throwIfAborted();
      await this.#write(file);
    } finally {
      signal?.removeEventListener("abort", file.close);
      file.close();
    }
    signal?.throwIfAborted();
  }

  async #openExternal(from: ModelSource, location: string): Promise<Pieces> {
    try {
      const found = (from instanceof Blob || from instanceof Response) && await this.beside?.(location);
      return await openPieces(found || await findExternal(from, location, this.options.externalData), this.options.downloads!);
    } catch (cause) {
      throw new Error(`the external data ${show(location)}: ${messageOf(cause)}`, { cause });
    }
  }

  async load(from: ModelSource): Promise<void> {
    const { context } = this;
    this.#check();
    await this.#stream(await openPieces(from, this.options.downloads!));
    for (let location; (location = context.call("onnx_next_file", this.handle));)
      await this.#stream(await this.#openExternal(from, context.text(location)));
    this.#check();
    await context.synchronize(); // Running out of device memory shows only now.
  }
}

/** @internal `beside` serves a model that has no address. */
export async function loadModel(context: Context, from: ModelSource, options: LoadOptions, beside?: FindBeside): Promise<Model> {
  const loader = new Loader(context, options, beside);
  try {
    await loader.load(from);
    return new Model(context, loader.handle);
  } catch (error) {
    context.call("onnx_close", loader.handle);
    options.signal?.throwIfAborted(); // An abort can cause any other error.
    throw error;
  }
}

const MODEL_SOURCE = either(SOURCE, kind("a stream", (value) => tagOf(value) === "ReadableStream"));
const OPTIONS = fields({
  context: CONTEXT,
  dtype: oneOf("f16"),
  externalData: kind("an object of sources by name", (value) => RECORD.test(value) && Object.values(value as object).every(MODEL_SOURCE.test)),
  onProgress: FUNCTION,
  signal: SIGNAL,
  cache: BOOLEAN,
});

/** If the model is not supported, it rejects with a `CoreError` of the kind "unsupported", which names all that it would need. */
export const load = checked("onnx.load", { from: MODEL_SOURCE, "options?": OPTIONS },
  downloading(async (from: ModelSource, options: LoadOptions = {}): Promise<Model> => loadModel(options.context ?? current(), from, options)));
