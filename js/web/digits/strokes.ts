// Reduces strokes as the data set's digits were reduced: to a 32×32 bitmap that they fill from
// top to bottom, and then to the share of ink in each 4×4 block.

export type Stroke = { x: number; y: number }[];

export const SIDE = 8;
const BITMAP = 32;
const BLOCK = BITMAP / SIDE;
// The pen and the box of a typical digit there, in the bitmap's pixels.
const PEN = 5.5;
const WIDTH = 16;
const HEIGHT = 28;

export function paint(context: CanvasRenderingContext2D, strokes: Stroke[], pen: number): void {
  Object.assign(context, { lineWidth: pen, lineCap: "round", lineJoin: "round" });
  context.beginPath();
  for (const stroke of strokes) {
    context.moveTo(stroke[0].x, stroke[0].y);
    for (const { x, y } of stroke) context.lineTo(x, y);
  }
  context.stroke();
}

function extent(values: number[]): { middle: number; size: number } {
  const low = Math.min(...values);
  const high = Math.max(...values);
  return { middle: (low + high) / 2, size: Math.max(high - low, 1) };
}

/** Wide digits are squeezed, but narrow ones are not stretched: a 1 must stay thin. */
function fit(strokes: Stroke[]): Stroke[] {
  const across = extent(strokes.flat().map(({ x }) => x));
  const down = extent(strokes.flat().map(({ y }) => y));
  const scaleY = HEIGHT / down.size;
  const scaleX = Math.min(scaleY, WIDTH / across.size);
  return strokes.map((stroke) =>
    stroke.map(({ x, y }) => ({
      x: BITMAP / 2 + (x - across.middle) * scaleX,
      y: BITMAP / 2 + (y - down.middle) * scaleY,
    })),
  );
}

/** Gives 64 values from 0 to 1, row by row. */
export function reduce(strokes: Stroke[]): Float32Array {
  const context = document.createElement("canvas").getContext("2d", { willReadFrequently: true })!;
  paint(context, fit(strokes), PEN);
  const { data } = context.getImageData(0, 0, BITMAP, BITMAP);
  const pixels = new Float32Array(SIDE * SIDE);
  for (let i = 0; i < BITMAP * BITMAP; i++) {
    const block = Math.floor(i / BITMAP / BLOCK) * SIDE + Math.floor((i % BITMAP) / BLOCK);
    pixels[block] += data[4 * i + 3] / 255 / BLOCK ** 2;
  }
  return pixels;
}
