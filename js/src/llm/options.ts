// The options of a generation, and their form in the core.
import { BOOLEAN, checkArgument, COUNT, COUNT32, either, fields, FUNCTION, INTEGER, kind, listOf, SIGNAL, STRING, tagOf } from "../core/arguments.js";
import { pack, pointers } from "../core/marshal.js";
import { LLM_JOB_OPTIONS } from "../generated/abi.js";
import type { Copy } from "./copies.js";

/** These apply in order. One that is left out is what the model's files ask for: see `model.sampling`. */
export interface Sampling {
  /** Above 1, tokens that the text has get less likely. */
  repetitionPenalty?: number;
  /** 0 takes the likeliest token. */
  temperature?: number;
  /** Keeps so many of the likeliest; 0 keeps all. */
  topK?: number;
  /** Keeps the fewest that have this share. */
  topP?: number;
  /** Keeps those with this share of the likeliest's chance. */
  minP?: number;
}

export type Ids = readonly number[] | Int32Array | Uint32Array;

/** The tokens that may come next: a mask of the vocabulary, or their ids; or undefined, for all. */
export type Allowed = Uint8Array | readonly boolean[] | Ids | undefined;

export interface GenerateOptions extends Sampling {
  /** Left out, the context is the only limit. */
  maxTokens?: number;
  /** Without one, each generation draws differently. */
  seed?: number;
  /** The text ends before the first of these. */
  stop?: string | readonly string[];
  /** End tokens do not end the text. */
  ignoreEnd?: boolean;
  /** Called before each draw, with the new tokens so far. */
  allow?: (tokens: readonly number[]) => Allowed | PromiseLike<Allowed>;
  /** Gives each of `pieces()` a log-probability. */
  logprobs?: boolean;
  /** And those of so many of the likeliest tokens. */
  topLogprobs?: number;
  /** The iteration rejects with its reason. */
  signal?: AbortSignal;
}

export interface ChatOptions extends GenerateOptions {
  /** A chat format's name, in place of the model's own. */
  format?: string;
  /** False asks a model that reasons to answer at once. */
  thinking?: boolean;
  /** For formats that state it; today by default. */
  date?: Date;
}

// The core takes -1 for "left out".
const AMOUNT = kind("a finite number from 0", (value) => Number.isFinite(value) && (value as number) >= 0);
const NAME = kind("a string with no NUL", (value) => STRING.test(value) && !(value as string).includes("\0"));
const SHARED = {
  maxTokens: COUNT, repetitionPenalty: AMOUNT, temperature: AMOUNT, topK: COUNT, topP: AMOUNT, minP: AMOUNT,
  seed: kind("an integer from 0 to 2^53 - 1", (value) => COUNT.test(value) && Number.isSafeInteger(value)),
  stop: either(NAME, listOf("a list of those", NAME)), ignoreEnd: BOOLEAN, allow: FUNCTION, logprobs: BOOLEAN, topLogprobs: COUNT32, signal: SIGNAL,
};
/** @internal */
export const GENERATE_OPTIONS = fields(SHARED);
/** @internal */
export const CHAT_OPTIONS = fields({
  ...SHARED, format: NAME, thinking: BOOLEAN, date: kind("a Date", (value) => tagOf(value) === "Date" && !Number.isNaN(Number(value))),
});

/** @internal */
export const IDS = either(listOf("a list of token ids", INTEGER), kind("an Int32Array", (value) => ["Int32Array", "Uint32Array"].includes(tagOf(value))));
const ALLOWED = either(IDS, listOf("a list of booleans", BOOLEAN), kind("a Uint8Array", (value) => tagOf(value) === "Uint8Array"));

/** @internal A C bool for each token. */
export function maskOf(allowed: NonNullable<Allowed>, vocabulary: number): Uint8Array {
  checkArgument("allow", "its result", ALLOWED, allowed);
  if (!IDS.test(allowed)) return new Uint8Array(allowed as Uint8Array).map((each) => (each ? 1 : 0));
  const mask = new Uint8Array(vocabulary);
  for (const id of allowed as Ids) {
    if (id < 0 || id >= vocabulary) throw new RangeError(`allow: there is no token ${id} in a vocabulary of ${vocabulary}`);
    mask[id] = 1;
  }
  return mask;
}

const encoder = new TextEncoder();
/** @internal With a NUL at its end. */
export const utf8 = (text: string) => encoder.encode(`${text}\0`);

/** @internal */
export function packOptions(options: ChatOptions, copy: Copy): Uint8Array {
  const { maxTokens, repetitionPenalty, temperature, topK, topP, minP, ignoreEnd, logprobs, topLogprobs, format, thinking, date } = options;
  const stops = [options.stop ?? []].flat().map((stop) => copy(utf8(stop))[0]);
  return pack(LLM_JOB_OPTIONS, {
    maxTokens, repetitionPenalty, temperature, topK, topP, minP, ignoreEnd, logprobs, topLogprobs, thinking,
    hasSeed: true,
    seed: options.seed ?? Math.floor(Math.random() * 2 ** 53),
    stopCount: stops.length,
    stops: copy(new Uint8Array(pointers(stops).buffer))[0],
    format: format === undefined ? 0 : copy(utf8(format))[0],
    date: date && date.getFullYear() * 10000 + (date.getMonth() + 1) * 100 + date.getDate(),
  });
}
