// Cuts a pasted text into the pieces that a search ranks.

const MAX_CHARACTERS = 200_000;
const MAX_SENTENCES = 2000;
/** A long line that runs on in lower case was wrapped, as in a mail or a PDF. Any other line end parts two items. */
const WRAP = /\n(?<=.{50}\n) *(?=\p{Ll})/gu;
/** An embedder reads only the start of a long text. */
const RUN = /\S.{0,399}(?!\S)|\S{400}/gu;

function checkLimit(size: number, limit: number, what: string): void {
  if (size > limit) throw new Error(`The text has ${size.toLocaleString("en")} ${what}, and this page takes ${limit.toLocaleString("en")}.`);
}

/** Each comes once. */
export function sentencesOf(text: string): string[] {
  checkLimit(text.length, MAX_CHARACTERS, "characters");
  const segments = new Intl.Segmenter(undefined, { granularity: "sentence" }).segment(text.replace(WRAP, " "));
  const runs = Array.from(segments, ({ segment }) => segment.match(RUN) ?? []).flat();
  const sentences = [...new Set(runs.map((run) => run.trim()))];
  checkLimit(sentences.length, MAX_SENTENCES, "sentences");
  return sentences;
}
