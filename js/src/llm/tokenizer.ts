// Text to token ids and back.
import { BOOLEAN, checked, checkMethods, COUNT32, either, fields, INTEGER, kind, listOf, STRING } from "../core/arguments.js";
import { CoreError } from "../core/error.js";
import { integer, pack, unpack } from "../core/marshal.js";
import { downloading } from "../files/downloads.js";
import { readHeader } from "../files/header.js";
import { ENCODE_INPUT, ENCODE_OPTIONS, ENCODING, TOKENIZER_INFO, TOKENIZER_JSON } from "../generated/abi.js";
import { CONTEXT, current, type Context } from "../runtime/context.js";
import { Resource } from "../tensor/resource.js";
import { withCopies } from "./copies.js";
import { findFolder, FOLDER_OPTIONS, MODEL_SOURCE, type Folder, type FolderOptions, type ModelSource } from "./folder.js";

/** A text, or a pair such as a question and a passage. */
export type Texts = string | readonly [string, string];
export type TokenIds = number | ArrayLike<number>;

export interface EncodeOptions {
  /** The tokens that the model expects around a text, such as [CLS]. True by default. */
  addSpecialTokens?: boolean;
  /** With false, a text that spells a special token stays text. */
  parseSpecialTokens?: boolean;
  /** A longer row is cut, the longer text of a pair first. */
  maxLength?: number;
}

export interface DecodeOptions {
  skipSpecialTokens?: boolean;
}

/** Each array holds the rows end to end. */
export interface Batch {
  shape: [rows: number, columns: number];
  inputIds: Int32Array;
  attentionMask: Int32Array;
  tokenTypeIds: Int32Array;
}

export interface TokenizerOptions extends FolderOptions {
  context?: Context;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** Calls a function whose last argument takes the length of the text that it gives. */
function textOf(context: Context, call: (length: number) => number): string | undefined {
  return withCopies(context, (copy) => {
    const [length] = copy(new Uint8Array(4));
    const start = call(length);
    return start ? decoder.decode(context.core.u8.subarray(start, start + context.core.view.getUint32(length, true))) : undefined;
  });
}

const orNone = (id: number) => (id < 0 ? undefined : id);

/** Turns ids into text as they come, in whole characters. No scope owns one. */
export class Decoder extends Resource {
  /** The text that one id or several add, which may be empty. */
  write(ids: TokenIds): string {
    return this.#write(ids, false);
  }

  /** The rest, with U+FFFD if it ends inside a character. The next write starts a new text. */
  finish(ids: TokenIds = []): string {
    return this.#write(ids, true);
  }

  #write(ids: TokenIds, last: boolean): string {
    const { context, handle } = this;
    const values = Int32Array.from(typeof ids === "number" ? [ids] : ids, integer);
    const text = textOf(context, (length) => context.call("decoder_write", handle, values, values.length, last, length));
    if (text === undefined) throw new CoreError(context.call("decoder_status", handle), context.text(context.call("decoder_error", handle)));
    return text;
  }
}

/** A model's tokenizer, from `loadTokenizer` or a model. No scope owns one. */
export class Tokenizer extends Resource {
  readonly vocabSize: number;
  /** Of the model's input, if its files say. */
  readonly maxLength: number | undefined;
  readonly bosTokenId: number | undefined;
  readonly eosTokenId: number | undefined;
  readonly padTokenId: number | undefined;
  readonly unkTokenId: number | undefined;

  /** @internal It takes over a reference to one that has opened. */
  constructor(context: Context, handle: number) {
    super(context, handle, "tokenizer_close");
    const info = unpack(context.core, TOKENIZER_INFO, context.call("tokenizer_describe", handle));
    this.vocabSize = info.vocabSize;
    this.maxLength = info.maxLength || undefined;
    [this.bosTokenId, this.eosTokenId, this.padTokenId, this.unkTokenId] = [info.bos, info.eos, info.pad, info.unknown].map(orNone);
  }

  /** The ids of a text or a pair, with no padding. Only `maxLength` cuts them. */
  encode(text: Texts, options: EncodeOptions = {}): number[] {
    return [...this.#encode([text], options, options.maxLength).inputIds];
  }

  /** A row for each text or pair: cut to `maxLength`, by default the tokenizer's own, and padded to the longest. */
  encodeBatch(texts: readonly Texts[], options: EncodeOptions = {}): Batch {
    return this.#encode(texts, options, options.maxLength ?? this.maxLength);
  }

  /** The text of these ids, with U+FFFD for bytes that make no character. */
  decode(ids: TokenIds, options: DecodeOptions = {}): string {
    const stream = this.decoder(options);
    try {
      return stream.finish(ids);
    } finally {
      stream.dispose();
    }
  }

  /** A decoder for ids that come one after another. */
  decoder({ skipSpecialTokens = false }: DecodeOptions = {}): Decoder {
    return new Decoder(this.context, this.context.call("decoder_open", this.handle, skipSpecialTokens), "decoder_close");
  }

  /** The id of a token as the vocabulary spells it, such as "[CLS]" or "##ing". */
  tokenToId(token: string): number | undefined {
    const bytes = encoder.encode(token);
    return orNone(this.context.call("tokenizer_find", this.handle, bytes, bytes.length));
  }

  /** A token as the vocabulary spells it. */
  idToToken(id: number): string {
    const token = textOf(this.context, (length) => this.context.call("tokenizer_token", this.handle, integer(id), length));
    if (token === undefined) throw new RangeError(`the id ${id} is outside the vocabulary`);
    return token;
  }

  #encode(rows: readonly Texts[], options: EncodeOptions, maxLength = 0): Batch {
    const { context, handle } = this;
    const settings = pack(ENCODE_OPTIONS, { addSpecial: options.addSpecialTokens ?? true, parseSpecial: options.parseSpecialTokens ?? true, maxLength });
    const result = withCopies(context, (copy) => {
      const inputs = new Uint8Array(rows.length * ENCODE_INPUT.bytes);
      rows.forEach((row, i) => {
        const [[text, textBytes], [pair, pairBytes] = [0, 0]] = [row].flat().map((each) => copy(encoder.encode(each)));
        inputs.set(pack(ENCODE_INPUT, { text, textBytes, pair, pairBytes }), i * ENCODE_INPUT.bytes);
      });
      return context.call("tokenizer_encode", handle, inputs, rows.length, settings);
    });
    try {
      const { status, error, columns, ids, mask, typeIds } = unpack(context.core, ENCODING, result);
      if (status) throw new CoreError(status, error);
      const read = (at: number) => new Int32Array(context.core.u8.buffer, at, rows.length * columns).slice();
      return { shape: [rows.length, columns], inputIds: read(ids), attentionMask: read(mask), tokenTypeIds: read(typeIds) };
    } finally {
      context.call("encoding_free", result);
    }
  }
}

const TEXTS = either(STRING, listOf("a pair of strings", STRING, 2, 2));
const TOKEN_IDS = either(INTEGER, listOf("a list of integers", INTEGER), kind("a typed array", (value) => ArrayBuffer.isView(value) && "length" in value));
const LENGTH = kind("an integer from 1", (value) => COUNT32.test(value) && value !== 0);
const ENCODE = fields({ addSpecialTokens: BOOLEAN, parseSpecialTokens: BOOLEAN, maxLength: LENGTH });
const DECODE = fields({ skipSpecialTokens: BOOLEAN });

checkMethods(Decoder, { write: { ids: TOKEN_IDS }, finish: { "ids?": TOKEN_IDS } });
checkMethods(Tokenizer, {
  encode: { text: TEXTS, "options?": ENCODE },
  encodeBatch: { texts: listOf("a list of strings or of pairs", TEXTS), "options?": ENCODE },
  decode: { ids: TOKEN_IDS, "options?": DECODE },
  decoder: { "options?": DECODE },
  tokenToId: { token: STRING },
  idToToken: { id: INTEGER },
});

// ---- Loading ----

function fromJson(context: Context, files: (Uint8Array | undefined)[]): number {
  return withCopies(context, (copy) => {
    const [[tokenizer, tokenizerBytes], [config, configBytes], [specialTokens, specialTokensBytes]] = [0, 1, 2].map((i) => copy(files[i]));
    return context.call("tokenizer_from_json", pack(TOKENIZER_JSON, { tokenizer, tokenizerBytes, config, configBytes, specialTokens, specialTokensBytes }));
  });
}

/** Of a GGUF file, only the header is read. */
async function fromFile(context: Context, folder: Folder, name: string): Promise<number> {
  const source = await folder.open(name);
  if (!source) throw new RangeError(`there is no file ${name}`);
  try {
    const start = decoder.decode((await source.peek(Math.min(source.size, 64))).subarray(0, 64));
    if (/^\s*\{[\s"}]/.test(start)) {
      const whole = await source.measured();
      return fromJson(context, [await whole.peek(whole.size)]);
    }
    let handle = 0;
    await readHeader(context, source, (file) => (handle = context.call("tokenizer_from_file", file)));
    return handle;
  } finally {
    source.close();
  }
}

async function fromFolder(context: Context, folder: Folder): Promise<number> {
  const files = await Promise.all(["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"].map((name) => folder.read(name)));
  if (!files[0]) throw new RangeError("the folder has no tokenizer.json");
  return fromJson(context, files);
}

/** The tokenizer of a GGUF file, a Hugging Face folder or a name on the hub, with no weights; or a tokenizer.json alone. */
export const loadTokenizer = checked("llm.loadTokenizer", { from: MODEL_SOURCE, "options?": fields({ context: CONTEXT, ...FOLDER_OPTIONS }) },
  downloading(async (from: ModelSource, options: TokenizerOptions = {}): Promise<Tokenizer> => {
    const { context = current() } = options;
    const folder = await findFolder(from, options, "tokenizer.json");
    const handle = await (folder.gguf ? fromFile(context, folder, folder.gguf) : fromFolder(context, folder));
    const code = context.call("tokenizer_status", handle);
    if (!code) return new Tokenizer(context, handle);
    const error = new CoreError(code, context.text(context.call("tokenizer_error", handle)));
    context.call("tokenizer_close", handle);
    throw error;
  }));
