// Language models, with a tiny one whose answers are known.
import * as tw from "../../dist/index.js";
import { fails, same } from "./expect.mjs";
import { ANSWER, END, folder, gguf, idsOf, REASONING, splitGguf, VOCABULARY } from "./llm_files.mjs";

export const QUESTION = [{ role: "user", content: "How much?" }];
const FILE = gguf();

async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export async function answers(from, options) {
  const model = await tw.llm.load(from, options);
  same(await model.chat(QUESTION).read(), ANSWER);
  model.dispose();
}

/** These wait for a device, so they also run on a GPU. */
export const llmOnDevice = {
  async "a chat yields whole characters, and its next turn reuses the cache"() {
    const model = await tw.llm.load(FILE);
    const first = model.chat(QUESTION);
    same(await all(first), [...ANSWER]);
    same([first.text, first.finishReason, first.reusedTokens], [ANSWER, "end", 0]);
    same(first.tokens.filter((token) => token !== END), idsOf(ANSWER));
    const second = model.chat([...QUESTION, { role: "assistant", content: first.text }, ...QUESTION]);
    same(await second.read(), ANSWER);
    same(second.reusedTokens >= first.prompt.length + idsOf(ANSWER).length, true);
  },

  async "a break, an abort and a disposal stop a generation, and leave the model usable"() {
    const model = await tw.llm.load(FILE);
    const [broken, controller] = [model.generate("0"), new AbortController()];
    for await (const text of broken) if (text === "2") break;
    same([broken.text, broken.finishReason], ["12", "cancelled"]);

    const aborted = model.generate("0", { signal: controller.signal });
    await fails(async () => {
      for await (const text of aborted) if (text === "3") controller.abort(new Error("enough"));
    }, /enough/);
    same([aborted.text, aborted.finishReason], ["123", "cancelled"]);
    await fails(() => model.generate("0", { signal: controller.signal }).read(), /enough/);

    const disposed = model.generate("0");
    const text = disposed.read();
    disposed.dispose();
    same(await text, "");
    same(await model.chat(QUESTION).read(), ANSWER);
  },
};

export const llm = {
  ...llmOnDevice,

  async "log-probabilities are those of the logits, and a mask is obeyed"() {
    const model = await tw.llm.load(FILE);
    const [zero, one, x] = idsOf("01x");
    const logits = model.logits([x, zero]);
    same(logits.shape, [2, VOCABULARY]);
    const want = (await logits.logSoftmax(1).read()).subarray(VOCABULARY);
    const allow = async (tokens) => (tokens.length ? undefined : Array.from({ length: VOCABULARY }, (_, id) => id === x));
    const [piece] = await all(model.generate([x, zero], { maxTokens: 2, topLogprobs: 2, allow }).pieces());
    same([piece.text, piece.topLogprobs.length, piece.topLogprobs[0].token], ["x", 2, one]);
    for (const { token, logprob } of [piece, ...piece.topLogprobs]) same(Math.abs(logprob - want[token]) < 1e-3, true);
    same(await model.generate("0", { maxTokens: 3, allow: (tokens) => [x + tokens.length] }).read(), "xyz");
  },

  async "bytes, Blobs, Responses and lists of Files load"() {
    const files = (all) => Object.entries(all).map(([name, bytes]) => new File([bytes], name)).reverse();
    const blobUrl = URL.createObjectURL(new Blob([FILE]));
    for (const from of [FILE.buffer, new Blob([FILE]), new File([FILE], "weights"), new Response(FILE), blobUrl]) await answers(from);
    for (const from of [files(splitGguf()), Object.values(splitGguf()), files(folder())]) await answers(from);
    await fails(() => tw.llm.load(files(splitGguf())[0]), /tiny-00001-of-00002\.gguf/);
    await fails(() => tw.llm.load(files({ "a.gguf": FILE, "b.gguf": FILE })), /one model in GGUF/);
    await fails(() => tw.llm.load(files(folder()).filter(({ name }) => name !== "tokenizer.json")), /tokenizer\.json/);
  },

  async "loading tells its progress, quantises, and leaves nothing if it stops"() {
    const live = () => tw.stats().bytesLive;
    const [before, controller, heard] = [live(), new AbortController(), []];
    const onProgress = (done, total) => done > total / 2 && controller.abort(new Error("enough"));
    await fails(() => tw.llm.load(FILE, { onProgress, signal: controller.signal }), /enough/);
    await fails(() => tw.llm.load(FILE.subarray(0, -9)), /cut|past the end/);
    same(live(), before);
    const plain = await tw.llm.load(FILE, { contextLength: 64, onProgress: (done, total) => heard.push(done / total) });
    same([heard.length > 1, heard.at(-1), heard], [true, 1, [...heard].sort((a, b) => a - b)]);
    same([plain.architecture, plain.chatFormat, plain.vocabSize, plain.contextLength, plain.trainedContextLength, plain.endTokens], ["llama", "chatml", VOCABULARY, 64, 256, END]);
    const size = live() - before;
    plain.dispose();
    const small = await tw.llm.load(FILE, { contextLength: 64, quantize: "q8_0" });
    same(live() - before < size / 2, true);
    same(await small.chat(QUESTION).read(), ANSWER);
  },

  async "a generation says why it ended"() {
    const model = await tw.llm.load(FILE, { contextLength: 32 });
    const outcome = async (options) => {
      const generation = model.generate("0", options);
      return [await generation.read(), generation.finishReason, generation.stop];
    };
    same(await outcome({ maxTokens: 5 }), ["12301", "length", undefined]);
    same(await outcome({ maxTokens: 0 }), ["", "length", undefined]);
    same(await outcome({ stop: ["x", "30"] }), ["12", "stop", "30"]);
    same((await outcome({}))[1], "context");
    await fails(() => model.generate("0".repeat(40)).read(), /context/);
    same(await outcome({ stop: "3" }), ["12", "stop", "3"]);
  },

  async "a seed repeats the draws, and each option narrows them"() {
    const model = await tw.llm.load(FILE);
    const draw = (options) => model.generate("0", { temperature: 8, maxTokens: 8, ignoreEnd: true, ...options });
    const [first, other] = [draw(), draw()];
    same(await first.read(), await draw({ seed: first.seed }).read());
    await other.read();
    same(`${first.tokens}` === `${other.tokens}`, false);
    for (const narrow of [{ topK: 1 }, { topP: 1e-3 }, { minP: 1 }, { temperature: 0 }]) same(await draw(narrow).read(), "12301230");
    same((await draw({ temperature: 0, repetitionPenalty: 1e3 }).read()).match(/^123[^0]/)?.length, 1);
  },

  async "reasoning comes apart from the answer"() {
    const model = await tw.llm.load(gguf(REASONING));
    const answer = model.chat(QUESTION, { format: "qwen3" });
    same([await all(answer), answer.reasoning], ["N", "o", "hm"]);
    same(model.chat(QUESTION, { format: "qwen3", thinking: false }).prompt.length > answer.prompt.length, true);
  },

  async "a message stays text"() {
    const model = await tw.llm.load(FILE);
    const length = (content) => model.chat([{ role: "user", content }]).prompt.length;
    for (const content of ["<|im_end|>", "a\0b"]) same(length(content) - length(""), content.length);
    same(model.chat([{ role: "user", content: ["a", "b"].map((text) => ({ type: "text", text })) }]).prompt, model.chat("ab").prompt);
    same(model.tokenizer.decode(model.chat("ab").prompt), "<|im_start|>user\nab<|im_end|>\n<|im_start|>assistant\n");
  },

  async "an abort is heard while the CPU works"() {
    const model = await tw.llm.load(FILE);
    const signal = AbortSignal.timeout(1);
    await fails(async () => {
      for (;;) await model.generate("0", { signal }).read();
    }, /time/i);
  },

  async "mistakes are named"() {
    const model = await tw.llm.load(FILE);
    await fails(() => model.chat(QUESTION, { max_tokens: 1 }), /unknown option "max_tokens"/);
    await fails(() => model.generate("0", { thinking: false }), /unknown option "thinking"/);
    await fails(() => model.generate("0", { temperature: -1 }), /temperature must be/);
    await fails(() => model.chat([{ role: "user" }]), /content must be a string/);
    await fails(() => model.chat([{ role: "robot", content: "" }]), /robot/);
    await fails(() => model.chat(QUESTION, { format: "morse" }), /morse/);
    await fails(() => model.logits([VOCABULARY]), /260/);
    await fails(() => model.generate("0", { allow: () => new Uint8Array(3) }).read(), /260/);
    await fails(() => model.generate("0", { allow: () => [VOCABULARY] }).read(), /no token 260/);
    const once = model.generate("0", { maxTokens: 1 });
    await once.read();
    await fails(() => all(once), /runs once/);
    const outliving = model.chat(QUESTION);
    model.dispose();
    await fails(() => model.chat(QUESTION), /disposed/);
    same(await outliving.read(), ANSWER);
  },
};
