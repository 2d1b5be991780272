// Search by meaning: a text's sentences, ranked by how near their vectors are to a question's.
import * as tw from "tenweft";

import { bar, element, find } from "../ui/dom.js";
import { count, duration } from "../ui/format.js";
import { breathe, Panel } from "../ui/panel.js";
import { Loader, type Hooks } from "./loader.js";
import { MINILM } from "./offers.js";
import { sentencesOf } from "./sentences.js";

const BATCH = 32;
const SHOWN = 3;

/** Of length 1, by their texts. */
type Vectors = Map<string, Float32Array>;

/** A folder may hold only a variant, such as model_quantized.onnx. */
function openEmbedder(from: URL | File[], hooks: Hooks): Promise<tw.tasks.Embedder> {
  const names = from instanceof URL ? [] : from.map(({ name }) => name);
  const variant = names.includes("model.onnx") ? undefined : names.map((name) => /^model_(.+)\.onnx$/.exec(name)?.[1]).find(Boolean);
  return tw.tasks.embedder(from, { ...hooks, variant });
}

async function addVectors(known: Vectors, embedder: tw.tasks.Embedder, texts: string[], signal: AbortSignal): Promise<void> {
  const { vectors } = await embedder.embed(texts, { signal });
  const elements = await vectors.read("f32").finally(() => vectors.dispose());
  texts.forEach((text, i) => {
    const vector = elements.subarray(i * embedder.width, (i + 1) * embedder.width);
    const length = Math.hypot(...vector) || 1;
    known.set(text, vector.map((x) => x / length));
  });
}

function drawMatch(sentence: string, score: number): HTMLElement {
  const labels = [element("span", [sentence], { dir: "auto" }), element("b", [score.toFixed(2)], { title: "Cosine similarity" })];
  return element("li", [element("p", labels, { className: "spread" }), bar(Math.max(score, 0))]);
}

function bestMatches(known: Vectors, sentences: string[], query: string): HTMLElement[] {
  const wanted = known.get(query)!;
  const cosine = (sentence: string) => known.get(sentence)!.reduce((sum, x, i) => sum + x * wanted[i], 0);
  const ranked = sentences.map((sentence) => ({ sentence, score: cosine(sentence) })).sort((a, b) => b.score - a.score);
  return ranked.slice(0, SHOWN).map(({ sentence, score }) => drawMatch(sentence, score));
}

export function startSearch(): void {
  const panel = new Panel(find("#search .work"));
  const matches = find("#matches");
  const known: Vectors = new Map();
  const loader = new Loader(panel, MINILM, openEmbedder, () => {
    known.clear();
    matches.replaceChildren();
    panel.say("");
  });

  panel.onSubmit(async (signal) => {
    matches.replaceChildren();
    const { model } = loader;
    const sentences = sentencesOf(find<HTMLTextAreaElement>("#text").value);
    const query = find<HTMLInputElement>("#query").value.trim();
    if (!sentences.length || !query) throw new Error("Give both a text and something to look for.");
    const wanted = new Set([query, ...sentences]);
    for (const text of known.keys()) if (!wanted.has(text)) known.delete(text);
    const missing = [...wanted].filter((text) => !known.has(text)).sort((a, b) => a.length - b.length);
    const start = performance.now();
    for (let done = 0; done < missing.length; done += BATCH) {
      panel.say(`Reading sentence ${done + 1} of ${missing.length}…`);
      await breathe();
      await addVectors(known, model, missing.slice(done, done + BATCH), signal);
    }
    matches.replaceChildren(...bestMatches(known, sentences, query));
    panel.say(`Ranked ${count(sentences.length, "sentence")} in ${duration(performance.now() - start)}.`);
  });
}
