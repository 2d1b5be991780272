// From texts to vectors.
import { BOOLEAN, checked, checkMethods, COUNT32, either, fields, kind, listOf, SIGNAL, STRING } from "../core/arguments.js";
import { pack, unpack } from "../core/marshal.js";
import { EMBED_OPTIONS, EMBEDDER_INFO } from "../generated/abi.js";
import { withCopies } from "../llm/copies.js";
import { MODEL_SOURCE } from "../llm/folder.js";
import { current, type Context } from "../runtime/context.js";
import { keep, Resource } from "../tensor/resource.js";
import type { Tensor } from "../tensor/tensor.js";
import { runJob } from "./job.js";
import { openTask, TASK_OPTIONS, terminated, type TaskOptions, type TaskSource } from "./open.js";

export interface EmbedOptions {
  /** Goes before each text. */
  prompt?: string;
  /** The folder's name for a prompt. */
  promptName?: string;
  /** Keeps so many, before a last normalising. */
  dimensions?: number;
  /** With false, a text past `maxLength` is an error. */
  truncate?: boolean;
  signal?: AbortSignal;
}

export interface Embeddings {
  /** f32 [texts, width], or [width] for one string. No scope owns it. */
  vectors: Tensor;
  /** Of all the texts, with prompts and special tokens, and after cutting. */
  tokens: number;
}

/** Gives each text a vector, which does not depend on the others. No scope owns one. */
export class Embedder extends Resource {
  declare readonly width: number;
  /** In tokens. */
  declare readonly maxLength: number;
  /** Whether vectors have length 1. */
  declare readonly normalizes: boolean;

  /** @internal Made by `embedder`. */
  constructor(context: Context, handle: number) {
    super(context, handle, "task_close");
    Object.assign(this, unpack(context.core, EMBEDDER_INFO, context.call("embedder_describe", handle)));
  }

  /** A vector for each text. Texts are batched by length, so give many at once. */
  async embed(texts: string | readonly string[], { prompt, promptName, dimensions, truncate, signal }: EmbedOptions = {}): Promise<Embeddings> {
    const { context, handle } = this;
    const encoder = new TextEncoder(), rows = [texts].flat();
    const job = withCopies(context, (copy) => {
      const settings = pack(EMBED_OPTIONS, { prompt: copy(terminated(prompt))[0], promptName: copy(terminated(promptName))[0], dimensions, truncate });
      return context.call("embed", handle, Uint32Array.from(rows.flatMap((text) => copy(encoder.encode(text)))), rows.length, settings);
    });
    const [vectors, tokens] = await runJob(context, job, signal);
    if (typeof texts !== "string") return { vectors, tokens };
    const vector = keep(vectors.reshape([-1]));
    vectors.dispose();
    return { vectors: vector, tokens };
  }
}

/** @internal */
export const POSITIVE = kind("an integer from 1", (value) => COUNT32.test(value) && value !== 0);

checkMethods(Embedder, {
  embed: {
    texts: either(STRING, listOf("a list of strings", STRING)),
    "options?": fields({ prompt: STRING, promptName: STRING, dimensions: POSITIVE, truncate: BOOLEAN, signal: SIGNAL }),
  },
});

/** Opens an embedding model from a folder, or by its name on the hub. */
export const embedder = checked("tasks.embedder", { from: MODEL_SOURCE, "options?": fields(TASK_OPTIONS) },
  async (from: TaskSource, options: TaskOptions = {}): Promise<Embedder> => {
    const { context = current() } = options;
    return new Embedder(context, await openTask(context, from, options, (folder) => context.call("embedder_open", folder)));
  });
