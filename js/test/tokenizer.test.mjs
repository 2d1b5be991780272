// Tokenizers. The Python tests hold the ids against a reference; these check the way to the core and back.
import assert from "node:assert/strict";
import { File } from "node:buffer";
import { test } from "node:test";
import * as tw from "../dist/index.js";

await tw.init({ device: "cpu" });

const NAMES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "cafe", "##s", "织", "!"];
const BERT = {
  added_tokens: NAMES.slice(0, 4).map((content, id) => ({ id, content, special: true })),
  normalizer: { type: "BertNormalizer" },
  pre_tokenizer: { type: "BertPreTokenizer" },
  post_processor: { type: "BertProcessing", cls: ["[CLS]", 2], sep: ["[SEP]", 3] },
  decoder: { type: "WordPiece" },
  model: { type: "WordPiece", vocab: Object.fromEntries(NAMES.map((name, id) => [name, id])) },
};
const bytesOf = (json) => new TextEncoder().encode(JSON.stringify(json));
const folder = (files) => Object.entries(files).map(([name, json]) => new File([bytesOf(json)], name));

test("texts, pairs and batches", async () => {
  const tokenizer = await tw.llm.loadTokenizer(folder({ "tokenizer.json": BERT, "tokenizer_config.json": { model_max_length: 6 } }));
  assert.deepEqual(tokenizer.encode("Cafés\0 织! ?"), [2, 4, 5, 6, 7, 1, 3]);
  assert.deepEqual(tokenizer.encode(["!", ""]), [2, 7, 3, 3]);
  assert.deepEqual(tokenizer.encode("[SEP]", { addSpecialTokens: false }), [3]);
  assert.deepEqual(tokenizer.encode("[SEP]", { parseSpecialTokens: false, maxLength: 4 }), [2, 1, 1, 3]);
  assert.deepEqual(tokenizer.encodeBatch(["", ["!!!!", "织"]]), {
    shape: [2, 6],
    inputIds: Int32Array.of(2, 3, 0, 0, 0, 0, 2, 7, 7, 3, 6, 3),
    attentionMask: Int32Array.of(1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1),
    tokenTypeIds: Int32Array.of(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1),
  });
  assert.equal(tokenizer.decode([2, 4, 5, 7]), "[CLS] cafes!");
  assert.equal(tokenizer.decode(Int32Array.of(2, 4, 6), { skipSpecialTokens: true }), "cafe 织");
  assert.deepEqual([tokenizer.tokenToId("##s"), tokenizer.tokenToId("s"), tokenizer.idToToken(6)], [5, undefined, "织"]);
  assert.deepEqual([tokenizer.vocabSize, tokenizer.maxLength, tokenizer.padTokenId, tokenizer.bosTokenId], [8, 6, 0, undefined]);
});

/** A GGUF file of strings and lists of strings. */
function gguf(metadata) {
  const u32 = (...numbers) => [...new Uint8Array(Uint32Array.from(numbers).buffer)];
  const string = (text) => [...u32(Buffer.byteLength(text), 0), ...Buffer.from(text)];
  const value = (item) => (Array.isArray(item) ? [...u32(9, 8, item.length, 0), ...item.flatMap(string)] : [...u32(8), ...string(item)]);
  const entries = Object.entries(metadata).map(([key, item]) => [...string(`tokenizer.ggml.${key}`), ...value(item)]);
  return Uint8Array.from([...Buffer.from("GGUF"), ...u32(3, 0, 0, entries.length, 0), ...entries.flat()]);
}

test("a stream gives whole characters, and outlives its tokenizer", async () => {
  const tokenizer = await tw.llm.loadTokenizer(gguf({ model: "gpt2", tokens: ["ï", "»", "¿", "a"], merges: [] }));
  const ids = tokenizer.encode("\ufeffa");
  const decoder = tokenizer.decoder();
  tokenizer.dispose();
  assert.deepEqual(ids.map((id) => decoder.write(id)), ["", "", "\ufeff", "a"]);
  assert.deepEqual([decoder.write([3, 0]), decoder.finish()], ["a", "\ufffd"]);
});

test("bad files and arguments", async () => {
  await assert.rejects(tw.llm.loadTokenizer(bytesOf({ ...BERT, decoder: { type: "CTC" } })), /the decoder 'CTC' is not supported/);
  await assert.rejects(tw.llm.loadTokenizer(folder({ "a.json": {}, "b.json": {} })), /must include tokenizer\.json/);
  const tokenizer = await tw.llm.loadTokenizer(bytesOf(BERT));
  assert.throws(() => tokenizer.decode([8]), /the id 8 is outside/);
  assert.throws(() => tokenizer.idToToken(-1), /outside/);
  assert.throws(() => tokenizer.encode("!", { maxLength: 1 }), /no room/);
  assert.throws(() => tokenizer.encode("!", { padding: true }), /unknown option "padding"/);
  assert.throws(() => tokenizer.encodeBatch("!"), TypeError);
});
