// One text that a model writes, a token at a time.
import { CoreError } from "../core/error.js";
import { unpack, type Layout } from "../core/marshal.js";
import { LLM_END, LLM_PIECE, LLM_REPORT, type LlmReport } from "../generated/abi.js";
import type { Context } from "../runtime/context.js";
import { Resource } from "../tensor/resource.js";
import { maskOf, type GenerateOptions } from "./options.js";

/** What one token adds. Its texts are whole characters, and often empty. */
export interface Piece {
  token: number;
  text: string;
  /** In a chat, what the model writes before its answer. */
  reasoning: string;
  /** If asked for: the model's own natural logarithm, before masks and sampling options. */
  logprob?: number;
  /** The likeliest first. */
  topLogprobs?: { token: number; logprob: number }[];
}

/** An end token, a stop string, `maxTokens`, a full context, a failure; or a `break`, a disposal or an abort. */
export type FinishReason = "end" | "stop" | "length" | "context" | "error" | "cancelled";

const REASONS: Record<number, FinishReason> = {
  [LLM_END.token]: "end", [LLM_END.stop]: "stop", [LLM_END.length]: "length", [LLM_END.context]: "context", [LLM_END.error]: "error",
};

// A model may write a byte order mark, or NULs.
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

function textIn<T>({ core }: Context, layout: Layout<T>, at: number, field: keyof T, length: number): string {
  const start = core.view.getUint32(at + layout.fields[field].at, true);
  return decoder.decode(core.u8.subarray(start, start + length));
}

function readPiece(context: Context, at: number, hasLogprobs: boolean): Piece {
  const { token, length, reasoningLength, logprob, topCount, topTokens, topLogprobs } = unpack(context.core, LLM_PIECE, at);
  const piece = {
    token,
    text: textIn(context, LLM_PIECE, at, "text", length),
    reasoning: textIn(context, LLM_PIECE, at, "reasoning", reasoningLength),
  };
  if (!hasLogprobs) return piece;
  const { view } = context.core;
  const top = (_: unknown, i: number) => ({ token: view.getInt32(topTokens + 4 * i, true), logprob: view.getFloat32(topLogprobs + 4 * i, true) });
  return { ...piece, logprob, topLogprobs: Array.from({ length: topCount }, top) };
}

/** Iterate over it for the answer's text. Nothing runs before that, and leaving the loop stops it. The fields grow as it runs. */
export class Generation extends Resource implements AsyncIterable<string> {
  text = "";
  /** In a chat, what the model wrote before its answer. */
  reasoning = "";
  /** The new ones. */
  readonly tokens: number[] = [];
  /** Why it ended, once it has. */
  finishReason: FinishReason | undefined;
  /** The stop string that ended it. */
  stop: string | undefined;
  /** Of the new tokens, if asked for. */
  readonly logprobs: number[] = [];
  /** The prompt's tokens. */
  readonly prompt: readonly number[];
  /** This repeats its draws. */
  readonly seed: number;
  /** How many of the prompt's tokens the cache had. */
  reusedTokens = 0;
  readonly #options: GenerateOptions;
  readonly #vocabulary: number;
  #isTaken = false;
  /** Ends the wait in progress. */
  #wake: (() => void) | undefined;

  /** @internal Made by `generate` and `chat`. */
  constructor(context: Context, handle: number, vocabulary: number, options: GenerateOptions) {
    super(context, handle, "llm_finish");
    this.#options = options;
    this.#vocabulary = vocabulary;
    const { tokens, promptTokens, seed } = this.#update();
    this.prompt = [...new Int32Array(context.core.u8.buffer, tokens, promptTokens)];
    this.seed = seed;
  }

  /** Copies the core's report, and throws its failure. */
  #update(): LlmReport {
    const { context } = this;
    const report = unpack(context.core, LLM_REPORT, context.call("llm_job_report", this.handle));
    this.reusedTokens = report.reusedTokens;
    if (report.end) this.finishReason = REASONS[report.end];
    this.stop = [this.#options.stop ?? []].flat()[report.stop];
    if (!report.status) return report;
    this.dispose();
    throw new CoreError(report.status, report.error);
  }

  /** Gives undefined if it is disposed meanwhile. */
  #until<T>(promise: T | PromiseLike<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      this.#wake = () => resolve(undefined);
      if (this.disposed) resolve(undefined);
      Promise.resolve(promise).then(resolve, reject);
    });
  }

  async #restrict(allow: NonNullable<GenerateOptions["allow"]>): Promise<void> {
    const allowed = await this.#until(allow(this.tokens));
    if (allowed === undefined || this.disposed) return;
    const mask = maskOf(allowed, this.#vocabulary);
    if (this.context.call("llm_allow", this.handle, mask, BigInt(mask.length))) this.#update();
  }

  async #next(): Promise<Piece | undefined> {
    const { context } = this;
    const { allow, logprobs, topLogprobs } = this.#options;
    if (allow && !this.finishReason) await this.#restrict(allow);
    for (;;) {
      await context.giveWay();
      if (this.disposed) return undefined;
      const pause = context.call("llm_step", this.handle);
      if (!pause) break;
      await this.#until(context.core.completion(pause));
    }
    const at = context.call("llm_next", this.handle);
    const piece = at ? readPiece(context, at, Boolean(logprobs || topLogprobs)) : undefined;
    this.#update();
    return piece;
  }

  /** In place of the text alone: each token, with its reasoning and its log-probabilities. */
  async *pieces(): AsyncGenerator<Piece, void, undefined> {
    if (this.#isTaken) throw new TypeError("a generation runs once: read its text, or start another");
    this.#isTaken = true;
    const { signal } = this.#options;
    const cancel = () => this.dispose();
    signal?.addEventListener("abort", cancel);
    try {
      signal?.throwIfAborted();
      for (let piece; (piece = await this.#next());) {
        this.text += piece.text;
        this.reasoning += piece.reasoning;
        this.tokens.push(piece.token);
        if (piece.logprob !== undefined) this.logprobs.push(piece.logprob);
        yield piece;
      }
      if (this.finishReason === "cancelled") signal?.throwIfAborted();
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.dispose();
    }
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<string, void, undefined> {
    for await (const { text } of this.pieces()) if (text) yield text;
  }

  /** Runs it to its end, and gives all its text. */
  async read(): Promise<string> {
    if (!this.finishReason) for await (const piece of this.pieces()) void piece;
    return this.text;
  }

  /** Stops it. The model stays usable. */
  override dispose(): void {
    this.finishReason ??= "cancelled";
    super.dispose();
    this.#wake?.();
  }
}
