// The drawing pad, and beside it the 8×8 image that the network sees.
import { find } from "../ui/dom.js";
import { sketchOf } from "./sketches.js";
import { paint, reduce, SIDE, type Stroke } from "./strokes.js";

const INK = [122, 118, 240]; // shows on both the light and the dark page
const PEN = 28;

export class Pad {
  readonly #canvas = find<HTMLCanvasElement>("#pad");
  #strokes: Stroke[] = [];
  #examples = 0;

  constructor(readonly onChange: () => void) {
    const canvas = this.#canvas;
    canvas.addEventListener("pointerdown", (event) => {
      if (!event.isPrimary || event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.#strokes.push([]);
      this.#extend(event);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.isPrimary && canvas.hasPointerCapture(event.pointerId)) this.#extend(event);
    });
    canvas.addEventListener("lostpointercapture", onChange);
    // Or a quick stroke would count as a fling, and the next tap would only stop that.
    canvas.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });
    find("#clear").addEventListener("click", () => this.#replace([]));
    find("#example").addEventListener("click", () => this.#replace(this.#nextExample()));
  }

  /** Undefined while the pad is blank. */
  pixels(): Float32Array | undefined {
    return this.#strokes.length ? reduce(this.#strokes) : undefined;
  }

  /** For those who have no pointer to draw with. */
  #nextExample(): Stroke[] {
    const unit = this.#canvas.width / 13;
    return sketchOf((3 + this.#examples++) % 10).map((stroke) => stroke.map(({ x, y }) => ({ x: unit * (x + 2.5), y: unit * (y + 2) })));
  }

  #replace(strokes: Stroke[]): void {
    this.#strokes = strokes;
    this.#redraw();
    this.onChange();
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
