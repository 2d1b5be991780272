// A loaded language model.
import { checkArgument, checkMethods, either, fields, kind, oneOf, STRING, type Kind } from "../core/arguments.js";
import { integer, pack, unpack } from "../core/marshal.js";
import { join } from "../files/source.js";
import { LLM_INFO, LLM_MESSAGE } from "../generated/abi.js";
import type { Context } from "../runtime/context.js";
import { Resource } from "../tensor/resource.js";
import { adopt, type Tensor } from "../tensor/tensor.js";
import { withCopies, type Copy } from "./copies.js";
import { Generation } from "./generation.js";
import { CHAT_OPTIONS, GENERATE_OPTIONS, IDS, packOptions, utf8 } from "./options.js";
import type { ChatOptions, GenerateOptions, Ids, Sampling } from "./options.js";
import { Tokenizer } from "./tokenizer.js";

export interface Message {
  role: "system" | "user" | "assistant";
  /** It never becomes a control token. */
  content: string | readonly { type: "text"; text: string }[];
}

const int32s = (ids: Ids) => Int32Array.from(ids, integer);

/** Weights on a device, a tokenizer and one KV cache. No scope owns one. */
export class Model extends Resource {
  readonly architecture: string;
  /** Undefined if the model's is not known. */
  readonly chatFormat: string | undefined;
  /** The number of logits, which may be more than the tokenizer has. */
  readonly vocabSize: number;
  /** The most tokens of a prompt and its answer. */
  readonly contextLength: number;
  readonly trainedContextLength: number;
  /** What its files ask for; greedy if they are silent. */
  readonly sampling: Readonly<Required<Sampling>>;
  readonly endTokens: readonly number[];
  #tokenizer: Tokenizer | undefined;

  /** @internal Made by `load`. */
  constructor(context: Context, handle: number) {
    super(context, handle, "llm_close");
    const info = unpack(context.core, LLM_INFO, context.call("llm_describe", handle));
    const { repetitionPenalty, temperature, topK, topP, minP } = info;
    this.architecture = info.architecture;
    this.chatFormat = info.chatFormat || undefined;
    this.vocabSize = info.vocabSize;
    this.contextLength = info.contextLength;
    this.trainedContextLength = info.trainedContextLength;
    this.sampling = { repetitionPenalty, temperature, topK, topP, minP };
    this.endTokens = [...new Int32Array(context.core.u8.buffer, info.endTokens, info.endTokenCount)];
  }

  /** It outlives the model. */
  get tokenizer(): Tokenizer {
    const { context } = this;
    if (this.#tokenizer && !this.#tokenizer.disposed) return this.#tokenizer;
    return (this.#tokenizer = new Tokenizer(context, context.call("tokenizer_retain", context.call("llm_tokenizer", this.handle))));
  }

  /** Goes on from a text, which may spell out control tokens, or from exactly these tokens. */
  generate(prompt: string | Ids, options: GenerateOptions = {}): Generation {
    return this.#start(options, (settings) => {
      if (typeof prompt !== "string") return this.context.call("llm_generate_ids", this.handle, int32s(prompt), BigInt(prompt.length), settings);
      const text = utf8(prompt);
      return this.context.call("llm_generate", this.handle, text, text.length - 1, settings);
    });
  }

  /** The assistant's answer; a string is one message of the user's. Give each turn all the messages: only the tokens that the cache lacks are run. */
  chat(messages: string | readonly Message[], options: ChatOptions = {}): Generation {
    const turns = typeof messages === "string" ? [{ role: "user", content: messages }] : messages;
    return this.#start({ ...options, date: options.date ?? new Date() }, (settings, copy) => {
      const structs = turns.map(({ role, content }) => {
        const text = utf8(typeof content === "string" ? content : content.map((part) => part.text).join(""));
        return pack(LLM_MESSAGE, { role: copy(utf8(role))[0], content: copy(text)[0], length: text.length - 1 });
      });
      return this.context.call("llm_chat", this.handle, join(structs), structs.length, settings);
    });
  }

  /** f32 [ids.length, vocabSize]: row i has the logits of the token that follows ids[0] to ids[i]. */
  logits(ids: Ids): Tensor {
    return adopt(this.context, this.context.call("llm_logits", this.handle, int32s(ids), BigInt(ids.length)));
  }

  #start(options: ChatOptions, start: (settings: Uint8Array, copy: Copy) => number): Generation {
    const job = withCopies(this.context, (copy) => start(packOptions(options, copy), copy));
    return new Generation(this.context, job, this.vocabSize, { ...options });
  }
}

/** A list of objects that have just these keys. */
function records(noun: string, keys: Record<string, Kind>): Kind {
  const names = Object.keys(keys);
  const record = { ...fields(keys, ...names), what: `{ ${names.join(", ")} }` };
  return {
    ...kind(`a list of ${noun}s`, Array.isArray),
    inspect(list, caller) {
      for (const item of list as unknown[]) checkArgument(caller, `each ${noun}`, record, item);
    },
  };
}

const CONTENT = either(STRING, records("part", { type: oneOf("text"), text: STRING }));
const MESSAGES = either(STRING, records("message", { role: oneOf("system", "user", "assistant"), content: CONTENT }));

checkMethods(Model, {
  generate: { prompt: either(STRING, IDS), "options?": GENERATE_OPTIONS },
  chat: { messages: MESSAGES, "options?": CHAT_OPTIONS },
  logits: { ids: IDS },
});
