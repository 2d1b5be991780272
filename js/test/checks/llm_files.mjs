// A tiny Llama, as GGUF and as a folder. Its layer adds little, so each token of a script leads to the next.

const [WIDTH, HEADS, CONTEXT] = [64, 2, 256];
const SPECIAL = ["<|im_start|>", "<|im_end|>", "<think>", "</think>"];
export const [START, END, THINK, THOUGHT] = SPECIAL.map((_, i) => 256 + i);
export const VOCABULARY = 256 + SPECIAL.length;

/** A token for each byte. */
export const idsOf = (text) => [...new TextEncoder().encode(text)];

/** A chat's prompt ends in a line end. The euro sign takes three tokens. */
export const ANSWER = "Pay 5€.";
const SCRIPTS = [[...idsOf(`\n${ANSWER}`), END], idsOf("01230")];
export const REASONING = [[...idsOf("\n"), THINK, ...idsOf("hm"), THOUGHT, ...idsOf("No"), END]];

// Byte-level BPE writes the bytes that do not print as the characters from U+0100.
const unprintable = [...Array(256).keys()].filter((byte) => byte <= 32 || (byte >= 127 && byte <= 160) || byte === 173);
const TOKENS = [...Array.from({ length: 256 }, (_, byte) => String.fromCharCode(unprintable.includes(byte) ? 256 + unprintable.indexOf(byte) : byte)), ...SPECIAL];

/** Each is [GGUF's name, transformers' name, shape, values]. With no queries, the order of the rotary pairs does not matter. */
function weights(scripts) {
  let state = 1;
  const signs = (count, size) => Float32Array.from({ length: count }, () => ((state = Math.imul(state, 1664525) + 1013904223 | 0) < 0 ? size : -size));
  const embedding = signs(VOCABULARY * WIDTH, 1);
  const output = signs(VOCABULARY * WIDTH, 1 / 64);
  for (const script of scripts) {
    script.slice(1).forEach((token, i) => output.set(embedding.subarray(script[i] * WIDTH, (script[i] + 1) * WIDTH).map((x) => x / 8), token * WIDTH));
  }
  const norm = (ours, theirs) => [ours, theirs, [WIDTH], new Float32Array(WIDTH).fill(1)];
  const matrix = (ours, theirs, size = 1 / 64) => [`blk.0.${ours}`, `model.layers.0.${theirs}_proj`, [WIDTH, WIDTH], signs(WIDTH * WIDTH, size)];
  return [
    ["token_embd", "model.embed_tokens", [VOCABULARY, WIDTH], embedding],
    norm("blk.0.attn_norm", "model.layers.0.input_layernorm"),
    matrix("attn_q", "self_attn.q", 0), matrix("attn_k", "self_attn.k"), matrix("attn_v", "self_attn.v"), matrix("attn_output", "self_attn.o"),
    norm("blk.0.ffn_norm", "model.layers.0.post_attention_layernorm"),
    matrix("ffn_gate", "mlp.gate"), matrix("ffn_up", "mlp.up"), matrix("ffn_down", "mlp.down"),
    norm("output_norm", "model.norm"),
    ["output", "lm_head", [VOCABULARY, WIDTH], output],
  ];
}

const bytesOf = (array) => [...new Uint8Array(array.buffer)];
const u32 = (n) => bytesOf(Uint32Array.of(n));
const u64 = (n) => [...u32(n), ...u32(0)];
const string = (text) => [...u64(idsOf(text).length), ...idsOf(text)];
const withData = (head, tensors) => Uint8Array.from([...head, ...tensors.flatMap(([, , , values]) => bytesOf(values))]);
const offsetOf = (tensors, index) => tensors.slice(0, index).reduce((sum, [, , , values]) => sum + values.byteLength, 0);

const VALUE = {
  u32: (n) => [...u32(4), ...u32(n)],
  f32: (x) => [...u32(6), ...bytesOf(Float32Array.of(x))],
  string: (text) => [...u32(8), ...string(text)],
  strings: (texts) => [...u32(9), ...u32(8), ...u64(texts.length), ...texts.flatMap(string)],
  i32s: (numbers) => [...u32(9), ...u32(5), ...u64(numbers.length), ...numbers.flatMap(u32)],
};

const METADATA = {
  "general.architecture": VALUE.string("llama"),
  "llama.block_count": VALUE.u32(1),
  "llama.context_length": VALUE.u32(CONTEXT),
  "llama.embedding_length": VALUE.u32(WIDTH),
  "llama.feed_forward_length": VALUE.u32(WIDTH),
  "llama.attention.head_count": VALUE.u32(HEADS),
  "llama.attention.layer_norm_rms_epsilon": VALUE.f32(1e-5),
  "tokenizer.ggml.model": VALUE.string("gpt2"),
  "tokenizer.ggml.pre": VALUE.string("gpt-2"),
  "tokenizer.ggml.tokens": VALUE.strings(TOKENS),
  "tokenizer.ggml.token_type": VALUE.i32s(TOKENS.map((_, id) => (id < START ? 1 : id < THINK ? 3 : 4))),
  "tokenizer.ggml.merges": VALUE.strings([]),
  "tokenizer.ggml.eos_token_id": VALUE.u32(END),
};

function ggufOf(metadata, tensors) {
  const head = [
    idsOf("GGUF"), u32(3), u64(tensors.length), u64(Object.keys(metadata).length),
    Object.entries(metadata).map(([key, value]) => [string(key), value]),
    tensors.map(([name, , shape], i) => [string(`${name}.weight`), u32(shape.length), [...shape].reverse().map(u64), u32(0), u64(offsetOf(tensors, i))]),
  ].flat(4);
  return withData([...head, ...Array(-head.length & 31).fill(0)], tensors);
}

function safetensorsOf(tensors) {
  const entry = ([, name, shape], i) => [`${name}.weight`, { dtype: "F32", shape, data_offsets: [offsetOf(tensors, i), offsetOf(tensors, i + 1)] }];
  return withData(string(JSON.stringify(Object.fromEntries(tensors.map(entry)))), tensors);
}

const halves = (tensors) => [tensors.slice(0, 5), tensors.slice(5)];

export const gguf = (scripts = SCRIPTS) => ggufOf(METADATA, weights(scripts));

/** The bytes of two shards, by name. */
export function splitGguf() {
  const tensors = weights(SCRIPTS);
  return Object.fromEntries(halves(tensors).map((part, i) => {
    const split = { "split.no": VALUE.u32(i), "split.count": VALUE.u32(2), "split.tensors.count": VALUE.u32(tensors.length) };
    return [`tiny-0000${i + 1}-of-00002.gguf`, ggufOf(i ? split : { ...METADATA, ...split }, part)];
  }));
}

/** The bytes of each file, by name. The weights are in two shards. */
export function folder() {
  const shards = halves(weights(SCRIPTS)).map((part, i) => [`model-0000${i + 1}-of-00002.safetensors`, part]);
  const byteLevel = { type: "ByteLevel", add_prefix_space: false, trim_offsets: true, use_regex: true };
  const texts = {
    "config.json": {
      model_type: "llama", architectures: ["LlamaForCausalLM"], vocab_size: VOCABULARY, hidden_size: WIDTH, intermediate_size: WIDTH,
      num_hidden_layers: 1, num_attention_heads: HEADS, max_position_embeddings: CONTEXT, rms_norm_eps: 1e-5, tie_word_embeddings: false, eos_token_id: END,
    },
    "tokenizer.json": {
      added_tokens: SPECIAL.map((content, i) => ({ id: START + i, content, special: START + i < THINK, normalized: false })),
      pre_tokenizer: byteLevel,
      decoder: byteLevel,
      model: { type: "BPE", vocab: Object.fromEntries(TOKENS.slice(0, START).map((token, id) => [token, id])), merges: [] },
    },
    "model.safetensors.index.json": { weight_map: Object.fromEntries(shards.flatMap(([file, part]) => part.map(([, name]) => [`${name}.weight`, file]))) },
  };
  return Object.fromEntries([
    ...Object.entries(texts).map(([name, json]) => [name, Uint8Array.from(idsOf(JSON.stringify(json)))]),
    ...shards.map(([name, part]) => [name, safetensorsOf(part)]),
  ]);
}
