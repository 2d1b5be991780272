// The transcriber, on a tiny Whisper with windows of one second. Each token of a script leads to the next.
import * as tw from "../../dist/index.js";
import { fails, same, series } from "./expect.mjs";
import { FLOAT, INT64, file, input, node, output, weight } from "./onnx_files.mjs";

const [END, START, ENGLISH, GERMAN, TRANSLATE, TRANSCRIBE, NO_STAMPS, STAMP, VOCABULARY] = [2, 3, 4, 5, 6, 7, 9, 10, 61];
const SCRIPTS = [[START, GERMAN], [TRANSCRIBE, STAMP + 5, 0, 1, STAMP + 40, END], [NO_STAMPS, 1]];
const CACHE = ["decoder.key", "decoder.value", "encoder.key", "encoder.value"];

/** The bytes of each file, by name. */
export function whisperFolder() {
  const table = new Float32Array(VOCABULARY ** 2);
  for (const script of SCRIPTS) script.slice(1).forEach((token, i) => (table[script[i] * VOCABULARY + token] = 20));
  const any = [null, null, null];
  const decoder = (sources, ...inputs) => file(
    node("Gather", ["table", "input_ids"], "logits"), weight("table", [VOCABULARY, VOCABULARY], table),
    input("input_ids", INT64, [1, 1]), output("logits", FLOAT, any), ...inputs,
    ...sources.flatMap((source, i) => [node("Neg", [source], `present.0.${CACHE[i]}`), output(`present.0.${CACHE[i]}`, FLOAT, any)]),
  );
  const past = CACHE.map((part) => `past_key_values.0.${part}`);
  const files = {
    "encoder_model.onnx": file(node("Neg", ["input_features"], "last_hidden_state"), input("input_features", FLOAT, [1, 80, 100]), output("last_hidden_state", FLOAT, any)),
    "decoder_model.onnx": decoder(CACHE.map(() => "encoder_hidden_states"), input("encoder_hidden_states", FLOAT, any)),
    "decoder_with_past_model.onnx": decoder(past.slice(0, 2), ...past.map((name) => input(name, FLOAT, any))),
    "config.json": { vocab_size: VOCABULARY, decoder_layers: 1 },
    "preprocessor_config.json": { chunk_length: 1 },
    "generation_config.json": {
      decoder_start_token_id: START, eos_token_id: END, no_timestamps_token_id: NO_STAMPS,
      lang_to_id: { "<|en|>": ENGLISH, "<|de|>": GERMAN }, task_to_id: { translate: TRANSLATE, transcribe: TRANSCRIBE },
    },
    "tokenizer.json": { decoder: { type: "Fuse" }, model: { type: "BPE", vocab: { " Grüß": 0, " Gott": 1 }, merges: [] } },
  };
  const encoded = ([name, content]) => [name, name.endsWith(".json") ? new TextEncoder().encode(JSON.stringify(content)) : content];
  return Object.fromEntries(Object.entries(files).map(encoded));
}

const folder = () => Object.entries(whisperFolder()).map(([name, bytes]) => new File([bytes], name));

const tone = (count) => series(count, (i) => Math.sin(i / 5) / 2);

/** 16-bit stereo at 8 kHz, with nothing on the left. */
function wave(samples) {
  const bytes = 4 * samples.length;
  const head = ["RIFF", Uint32Array.of(36 + bytes), "WAVEfmt ", Uint32Array.of(16, 0x20001, 8000, 32000, 0x100004), "data", Uint32Array.of(bytes)];
  return new Blob([...head, Int16Array.from([...samples].flatMap((sample) => [0, sample * 32767]))]);
}

export const transcribing = {
  async "a recording is transcribed a window at a time, and can be stopped"() {
    const model = await tw.tasks.transcriber(folder());
    const samples = tone(3.5 * model.samplingRate).fill(0, 15000, 33000);
    const seen = [];
    const { text, language, segments } = await model.transcribe(samples, { onProgress: ({ progress }) => seen.push(progress) });
    same([text, language], [" Grüß Gott".repeat(3), "de"]);
    same(segments.map(({ start, end }) => [start, end]), [0, 0.8, 2, 2.8, 3, 3.5]);
    same(segments[0].tokens, SCRIPTS[1].slice(1, -1));
    same([seen.length, seen.at(-1)], [9, 1]);

    const stopper = new AbortController();
    const onProgress = (transcript) => transcript.text && stopper.abort(new Error("enough"));
    await fails(() => model.transcribe(samples, { onProgress, signal: stopper.signal }), /enough/);
    await fails(() => model.transcribe(samples, { language: "fr" }), /does not know the language/);
    const short = await model.transcribe(tone(8000), { language: "english", maxTokens: 1 });
    same([short.text, short.language], [" Gott", "en"]);
    model.dispose();
  },
};

export const transcribingFiles = {
  async "a page decodes, mixes and resamples a sound file"() {
    const model = await tw.tasks.transcriber(folder());
    const { segments } = await model.transcribe(wave(tone(12000)));
    same(segments.map(({ end }) => end.toFixed(2)), ["0.80", "1.50"]);
    await fails(() => model.transcribe(new File(["no sound"], "notes.wav")), /notes\.wav cannot be read as sound/);
    model.dispose();
  },
};
