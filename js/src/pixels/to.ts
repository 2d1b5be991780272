// From a tensor to a canvas.
import { checked, kind, tagOf } from "../core/arguments.js";
import { attempt, USAGE } from "../driver/buffer.js";
import { toBuffer } from "../runtime/buffer.js";
import { isIntegral } from "../tensor/dtype.js";
import { scope } from "../tensor/resource.js";
import { VALUE, type Tensor, type Value } from "../tensor/tensor.js";
import { paddedWidth, withChannels } from "./from.js";

type Canvas = HTMLCanvasElement | OffscreenCanvas;

interface Frames {
  started: number;
  shown: number;
  /** Takes a buffer's pixels to a 2D canvas. */
  stage?: GPUCanvasContext;
}

const framesOf = new WeakMap<Canvas, Frames>();

function rgbaOf(image: Value): Tensor {
  const { dtype, shape } = image;
  const [height, width, channels = 1] = shape;
  if (!height || !width || !channels || channels > 4 || shape.length > 3)
    throw new RangeError(`toPixels: the shape must be [height, width] or [height, width, 1 to 4 channels], not [${shape}]`);
  const levels = isIntegral(dtype) ? image : image.cast("f32").mul(255).round();
  return withChannels(levels.clip(0, 255).cast("u8").reshape([height, width, channels]), 4);
}

/** As a WebGPU canvas takes them: in padded rows, and with the colours multiplied by their alpha. */
function forTexture(rgba: Tensor, width: number): Tensor {
  const alpha = rgba.slice(2, 3).cast("i32").broadcastTo([rgba.shape[0], width, 3]).pad([[0, 0], [0, 0], [0, 1]], 255);
  return alpha.mul(rgba).add(127).floorDivide(255).cast("u8").pad([[0, 0], [0, paddedWidth(width) - width], [0, 0]]);
}

/** Setting a size, even the same one, would reset a 2D context's styles. */
function resize(canvas: Canvas, width: number, height: number): void {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

/** Gives the device's refusal, if any. */
function present(device: GPUDevice, buffer: GPUBuffer, target: GPUCanvasContext): Promise<Error | undefined> {
  const { width, height } = target.canvas;
  return attempt(device, "a picture", () => {
    target.configure({ device, format: "rgba8unorm", usage: USAGE.texture, alphaMode: "premultiplied" });
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToTexture({ buffer, bytesPerRow: 4 * paddedWidth(width) }, { texture: target.getCurrentTexture() }, [width, height]);
    device.queue.submit([encoder.finish()]);
  })[1];
}

/** Like putImageData, whatever styles the context has. */
function replace(flat: OffscreenCanvasRenderingContext2D, picture: Canvas): void {
  flat.save();
  flat.resetTransform();
  Object.assign(flat, { globalAlpha: 1, globalCompositeOperation: "copy", filter: "none", shadowColor: "#0000" });
  flat.drawImage(picture, 0, 0);
  flat.restore();
}

const CANVAS = kind("a canvas", (value) => /^(HTMLCanvasElement|OffscreenCanvas)$/.test(tagOf(value)));

/**
 * Shows [height, width] or [height, width, channels] on a canvas, which gets that size. Channels are grey or RGB, and
 * then perhaps alpha. Floats go from 0 to 1, and integers to 255. On a GPU the pixels do not pass through the host.
 */
export const toPixels = checked("toPixels", { image: VALUE, canvas: CANVAS }, async (image: Value, canvas: HTMLCanvasElement | OffscreenCanvas): Promise<void> => {
  const { context, shape: [height, width] } = image;
  const flat = (canvas as OffscreenCanvas).getContext("2d");
  // Software has its pixels on the host anyway, and Chromium may lose such a device over a WebGPU canvas.
  const device = flat && context.info.kind === "software" ? undefined : context.device;
  const own = device && !flat && (canvas as OffscreenCanvas).getContext("webgpu");
  if (!flat && !own) throw new TypeError(`toPixels: the canvas must be new or have a 2D context${device ? ", or a WebGPU one" : ""}`);
  const frames = framesOf.get(canvas) ?? { started: 0, shown: 0 };
  const frame = ++frames.started;
  framesOf.set(canvas, frames);
  const { pending } = scope(() => ({ pending: device ? toBuffer(forTexture(rgbaOf(image), width)) : rgbaOf(image).bytes() }));
  const pixels = await pending;
  try {
    if (frame < frames.shown) return; // A later call has overtaken this one.
    frames.shown = frame;
    resize(canvas, width, height);
    if (pixels instanceof Uint8Array) return flat!.putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), width), 0, 0);
    const target = own || (frames.stage ??= new OffscreenCanvas(1, 1).getContext("webgpu")!);
    resize(target.canvas, width, height);
    const refusal = present(device!, pixels, target);
    if (flat) replace(flat, target.canvas);
    const error = await refusal;
    if (error) throw error;
  } finally {
    (pixels as Partial<GPUBuffer>).destroy?.();
  }
});
