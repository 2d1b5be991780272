// Times a language model's decoding through the JavaScript API, under Dawn, and prints JSON.
//
//     node bench/web/decode.mjs MODEL [--fast] [--tokens 256] [--runs 5] [--sample] [--device gpu] [--dawn TOGGLES]
import { parseArgs } from "node:util";
import { create } from "webgpu";
import * as tw from "../../js/dist/index.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    fast: { type: "boolean", default: false },
    sample: { type: "boolean", default: false },
    tokens: { type: "string", default: "256" },
    runs: { type: "string", default: "5" },
    device: { type: "string", default: "gpu" },
    dawn: { type: "string" },
  },
});

const gpu = create(values.dawn ? [`enable-dawn-features=${values.dawn}`] : []);
const context = await tw.init({ device: values.device, gpu });
context.configure({ int8Activations: values.fast });
const model = await tw.llm.load(positionals[0]);
const sampling = values.sample ? { temperature: 0.8, topK: 40, topP: 0.95, minP: 0.05 } : { temperature: 0 };

/** From the first token to the last, so that the prompt is left out. */
async function tokensPerSecond(run) {
  const generation = model.generate([1, 2, 3, 4 + run], { ...sampling, maxTokens: Number(values.tokens), ignoreEnd: true });
  const times = [];
  for (const pieces = generation.pieces(); !(await pieces.next()).done;) times.push(performance.now());
  return (1000 * (times.length - 1)) / (times.at(-1) - times[0]);
}

await tokensPerSecond(0); // It compiles the shaders.
const speeds = [];
for (let run = 1; run <= Number(values.runs); run++) speeds.push(await tokensPerSecond(run));
speeds.sort((a, b) => a - b);
console.log(JSON.stringify({ device: context.info.name, tokens_per_second: speeds[speeds.length >> 1], runs: speeds }));
context.close();
