// More digits to learn from. The data set's writers cross their sevens, and none used a mouse.
import { reduce, type Stroke } from "./strokes.js";

// The digit, then its strokes. A stroke is a row of points, each an x and a y from 0 to 9.
const SKETCHES = [
  "0 301104072949686530", "1 4049", "1 224049", "2 11305062541969", "3 11406253345567492918",
  "4 100565 5059", "4 500676 5059", "5 601014446668491908", "6 502216294967553516",
  "7 107039", "7 007019", "7 12107059", "8 40211356684929175361 6140", "9 623011143562 6259",
];
const COPIES = 16;

function points(text: string): Stroke {
  return (text.match(/../g) ?? []).map(([x, y]) => ({ x: Number(x), y: Number(y) }));
}

/** A way to write the digit, in a box from 0 to 9. */
export function sketchOf(digit: number): Stroke[] {
  return SKETCHES.find((sketch) => sketch.startsWith(`${digit} `))!.split(" ").slice(1).map(points);
}

/** Leans and widens the strokes, and nudges each point. */
function distort(strokes: Stroke[], noise: () => number): Stroke[] {
  const [lean, width] = [0.2 * noise(), 0.9 + 0.25 * noise()];
  return strokes.map((stroke) => stroke.map(({ x, y }) => ({ x: width * x + lean * y + 0.4 * noise(), y: y + 0.4 * noise() })));
}

/** Rows like those of the data set: 64 pixels from 0 to 16, and then the label. */
export function sketchRows(): number[][] {
  let state = 1;
  const noise = () => (state = (state * 48271) % 0x7fffffff) / 2 ** 30 - 1;
  return SKETCHES.flatMap((sketch) => {
    const [digit, ...strokes] = sketch.split(" ");
    const draw = () => Array.from(reduce(distort(strokes.map(points), noise)), (ink) => 16 * ink);
    return Array.from({ length: COPIES }, () => [...draw(), Number(digit)]);
  });
}
