// Folders with tiny models for the tasks, as bytes by path.
import { bytesOf, file, FLOAT, input, INT64, node, output, weight } from "./onnx_files.mjs";

const json = (value) => new TextEncoder().encode(JSON.stringify(value));
const STATES = [0, 0, 3, 0, 0, 4];

/** The state of "a" is (3, 0), that of "b" (0, 4), and any other's 0. They are external data. */
export const embedderFolder = () => ({
  "config.json": json({}),
  "tokenizer.json": json({
    model: { type: "WordPiece", unk_token: "?", continuing_subword_prefix: "##", max_input_chars_per_word: 100, vocab: { "?": 0, a: 1, b: 2 } },
    pre_tokenizer: { type: "Whitespace" },
  }),
  "onnx/model.onnx": file(
    node("Gather", ["states", "input_ids"], "last_hidden_state"), weight("states", [3, 2], "states.bin"),
    input("input_ids", INT64, ["b", "n"]), input("attention_mask", INT64, ["b", "n"]), output("last_hidden_state", FLOAT, ["b", "n", 2])),
  "onnx/states.bin": bytesOf(STATES),
});

export const MAX_POOLING = {
  "modules.json": json(["Transformer", "Pooling"].map((name, i) => ({ path: i ? "1_Pooling" : "", type: `sentence_transformers.models.${name}` }))),
  "1_Pooling/config.json": json({ pooling_mode: "max" }),
  "config_sentence_transformers.json": json({ prompts: { query: "b " } }),
};

/** A label's logit is the mean of its colour. */
export const classifierFolder = (processor = { size: 4 }) => ({
  "config.json": json({ model_type: "vit", id2label: { 2: "blue", 0: "red", 1: "green" } }),
  "preprocessor_config.json": json(processor),
  "onnx/model.onnx": file(
    node("GlobalAveragePool", ["pixel_values"], "means"), node("Flatten", ["means"], "logits"),
    input("pixel_values", FLOAT, ["b", 3, "h", "w"]), output("logits", FLOAT, ["b", 3])),
});

function chunk(type, data) {
  const body = [...new TextEncoder().encode(type), ...data];
  let crc = ~0;
  for (const byte of body) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return [data.length, body, ~crc].flatMap((part) => (part === body ? body : [24, 16, 8, 0].map((shift) => (part >>> shift) & 255)));
}

/** A column of two RGBA pixels. One that is `turned` is stored as a row, with EXIF data that sets it upright. */
export async function png(rgba, turned) {
  const rows = turned ? [0, ...rgba] : [0, ...rgba.slice(0, 4), 0, ...rgba.slice(4)];
  const packed = new Blob([Uint8Array.from(rows)]).stream().pipeThrough(new CompressionStream("deflate"));
  return new Blob([Uint8Array.of(
    0x89, 0x50, 0x4e, 0x47, 13, 10, 26, 10,
    ...chunk("IHDR", [0, 0, 0, turned ? 2 : 1, 0, 0, 0, turned ? 1 : 2, 8, 6, 0, 0, 0]),
    ...chunk("eXIf", [0x4d, 0x4d, 0, 42, 0, 0, 0, 8, 0, 1, 1, 0x12, 0, 3, 0, 0, 0, 1, 0, turned ? 6 : 1, 0, 0, 0, 0, 0, 0]),
    ...chunk("IDAT", new Uint8Array(await new Response(packed).arrayBuffer())),
    ...chunk("IEND", []))]);
}
