// The form that makes up a model's inputs: the sizes that its file leaves open, and what to fill each input with.
import type * as tw from "tenweft";

import { element, row } from "../ui/dom.js";
import { formatShape } from "../ui/format.js";

const MAX_ELEMENTS = 2 ** 26;
const FILLS = ["random", "ones", "zeros"];
/** By the names that exporters give to axes. */
const USUAL_SIZES: [RegExp, number][] = [[/batch/i, 1], [/height|width|^[hw]$/i, 224], [/channel/i, 3], [/^past[^+]*$/i, 0]];

const isFloat = (dtype: string) => dtype.includes("float");
const product = (shape: number[]) => shape.reduce((total, size) => total * size, 1);

function fill(dtype: string, length: number, kind: string): tw.TypedArray {
  const random = isFloat(dtype) ? Math.random : () => Math.floor(Math.random() * (dtype === "uint8" ? 256 : 2));
  const data = isFloat(dtype) ? new Float32Array(length) : dtype === "bool" || dtype === "uint8" ? new Uint8Array(length) : new Int32Array(length);
  return kind === "random" ? data.map(random) : data.fill(Number(kind === "ones"));
}

/** Ones suit most integer inputs, which are ids, masks and counts. */
function fillMenu({ name, dtype }: tw.onnx.Port): HTMLSelectElement {
  const menu = element("select", FILLS.map((kind) => element("option", [kind])));
  menu.setAttribute("aria-label", `Values of ${name}`);
  menu.value = isFloat(dtype) || dtype === "uint8" ? "random" : dtype === "bool" ? "zeros" : "ones";
  return menu;
}

export const typeOf = (dtype: string, shape: tw.onnx.Port["shape"]) => `${dtype} ${shape ? formatShape(shape) : "of any shape"}`;

export class InputForm {
  /** By label. Axes of one name share a field. */
  readonly #fields = new Map<string, HTMLInputElement>();
  readonly #inputs;

  constructor(ports: readonly tw.onnx.Port[]) {
    this.#inputs = ports.map((port) => ({ port, shape: this.#shapeReader(port), menu: fillMenu(port) }));
  }

  rows(): HTMLElement[] {
    return this.#inputs.map(({ port, menu }) => row([port.name, typeOf(port.dtype, port.shape), menu]));
  }

  fields(): HTMLElement[] {
    return Array.from(this.#fields, ([label, field]) => element("label", [label, field]));
  }

  values(): tw.onnx.Inputs {
    const shapes = this.#inputs.map(({ shape }) => shape());
    const total = shapes.reduce((sum, shape) => sum + product(shape), 0);
    if (total > MAX_ELEMENTS) {
      const [asked, limit] = [total, MAX_ELEMENTS].map((n) => n.toLocaleString("en"));
      throw new Error(`The inputs would have ${asked} elements, and this page makes up at most ${limit}. Choose smaller sizes.`);
    }
    return Object.fromEntries(this.#inputs.map(({ port, menu }, i) =>
      [port.name, { shape: shapes[i], data: fill(port.dtype, product(shapes[i]), menu.value) }]));
  }

  #field(label: string, properties: Partial<HTMLInputElement>): HTMLInputElement {
    if (!this.#fields.has(label)) this.#fields.set(label, element("input", [], properties));
    return this.#fields.get(label)!;
  }

  #sizeField(label: string, axis: number): HTMLInputElement {
    const usual = USUAL_SIZES.find(([pattern]) => pattern.test(label))?.[1] ?? (axis ? 16 : 1);
    return this.#field(label, { type: "number", min: "0", max: String(MAX_ELEMENTS), required: true, value: String(usual) });
  }

  #shapeReader({ name, shape }: tw.onnx.Port): () => number[] {
    if (!shape) {
      const field = this.#field(`Shape of ${name}`, { pattern: "[0-9, ]*", title: "Sizes between commas", value: "1" });
      return () => (field.value.match(/\d+/g) ?? []).map(Number);
    }
    const sizes = shape.map((size, axis) => (typeof size === "number" ? size : this.#sizeField(size ?? `Axis ${axis} of ${name}`, axis)));
    return () => sizes.map((size) => (typeof size === "number" ? size : size.valueAsNumber));
  }
}
