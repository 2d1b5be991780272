// Orders the functions so that each follows those that it has most in common with.
import { CALL, encode } from "./module.mjs";

const PHRASE = 3; // instructions
const MOST_USERS = 400; // A phrase in more functions than this is always near.
const FADING_BYTES = 30_000; // about gzip's window
const SHORT_INDICES = 128; // These take one byte.

/** For each function, the phrases, calls and long constants in it. Each lists the functions that have it. */
function phrasesOf(functions) {
  const known = new Map();
  return functions.map(({ code }, user) => {
    const words = code.map((instruction) => encode(instruction).join());
    const texts = new Set(words.filter((_, at) => code[at].op === CALL || code[at].bytes?.length >= 4));
    for (let at = 0; at + PHRASE <= words.length; at++) texts.add(words.slice(at, at + PHRASE).join(" "));
    return Array.from(texts, (text) => {
      const phrase = known.get(text) ?? { users: [], freshness: 0 };
      known.set(text, phrase);
      phrase.users.push(user);
      return phrase;
    });
  });
}

/** A rare phrase says more about where a function belongs. */
const weightOf = ({ users }) => (users.length > 1 && users.length <= MOST_USERS ? users.length ** -0.5 : 0);

/** The functions' places, with the most called first. */
function byCalls({ functions, imports }) {
  const calls = new Uint32Array(imports + functions.length);
  for (const { code } of functions) for (const { op, index } of code) if (op === CALL) calls[index]++;
  return functions.map((_, i) => i).sort((a, b) => calls[imports + b] - calls[imports + a]);
}

/** @param {import("./module.mjs").Module} module */
export function orderBySimilarity(module) {
  const phrases = phrasesOf(module.functions);
  // The power favours long functions a little, as they have more to gain.
  const totals = phrases.map((own) => own.reduce((sum, phrase) => sum + weightOf(phrase), 1) ** 0.8);
  const scores = new Float64Array(phrases.length); // how much of each was seen, and how lately
  const order = [];
  let bytes = 0;
  const rest = byCalls(module);
  for (const group of [rest.splice(0, SHORT_INDICES - module.imports), rest]) {
    for (const left = new Set(group); left.size; ) {
      let next = -1;
      for (const i of left) if (next < 0 || scores[i] > scores[next]) next = i;
      left.delete(next);
      order.push(module.functions[next]);
      bytes += order.at(-1).code.flatMap(encode).length;
      const freshness = Math.exp(bytes / FADING_BYTES);
      for (const phrase of phrases[next]) {
        const gain = (freshness - phrase.freshness) * weightOf(phrase);
        phrase.freshness = freshness;
        if (gain) for (const user of phrase.users) scores[user] += gain / totals[user];
      }
    }
  }
  return order;
}
