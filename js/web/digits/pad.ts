// The drawing pad, and beside it the 8×8 image that the network sees.
import { find } from "../dom.js";
import { paint, reduce, SIDE, type Stroke } from "./strokes.js";

const INK = [122, 118, 240]; // shows on both the light and the dark page
const PEN = 28;

export class Pad {
  readonly #canvas = find<HTMLCanvasElement>("#pad");
  #strokes: Stroke[] = [];

  constructor(onChange: () => void) {
    const canvas = this.#canvas;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#strokes.push([]);
      this.#extend(event);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (canvas.hasPointerCapture(event.pointerId)) this.#extend(event);
    });
    canvas.addEventListener("lostpointercapture", onChange);
    find("#clear").addEventListener("click", () => {
      this.#strokes = [];
      this.#redraw();
      onChange();
    });
  }

  /** Undefined while the pad is blank. */
  pixels(): Float32Array | undefined {
    return this.#strokes.length ? reduce(this.#strokes) : undefined;
  }

  #extend({ offsetX, offsetY }: PointerEvent): void {
    const scale = this.#canvas.width / this.#canvas.clientWidth;
    this.#strokes.at(-1)?.push({ x: offsetX * scale, y: offsetY * scale });
    this.#redraw();
  }

  #redraw(): void {
    const context = this.#canvas.getContext("2d", { willReadFrequently: true })!;
    context.clearRect(0, 0, this.#canvas.width, this.#canvas.height);
    context.strokeStyle = `rgb(${INK.join()})`;
    paint(context, this.#strokes, PEN);

    const image = new ImageData(SIDE, SIDE);
    this.pixels()?.forEach((ink, i) => image.data.set([...INK, 255 * ink], 4 * i));
    find<HTMLCanvasElement>("#pixels").getContext("2d")!.putImageData(image, 0, 0);
  }
}
