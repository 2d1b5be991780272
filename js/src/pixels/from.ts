// From a picture to a tensor.
import { checked, fields, kind, oneOf, tagOf } from "../core/arguments.js";
import { int64s } from "../core/marshal.js";
import { attempt, USAGE } from "../driver/buffer.js";
import { tensor } from "../ops/create.js";
import { CONTEXT, current, type Context } from "../runtime/context.js";
import { dtypeCode } from "../tensor/dtype.js";
import { scope } from "../tensor/resource.js";
import { adopt, recorder, type Tensor } from "../tensor/tensor.js";
import { readPixels, type Drawable, type Pixels } from "./host.js";

/** A canvas of any kind, an image that has loaded, a video, a VideoFrame, an ImageBitmap or an ImageData. */
export type PixelSource = Drawable | Pixels;

/** Of `fromPixels`. */
export interface PixelOptions {
  /** Grey, RGB or RGBA; 3 by default. Grey is the luma of BT.601, as in Pillow. */
  channels?: 1 | 3 | 4;
  /** Bytes by default, or floats from 0 to 1. */
  dtype?: "u8" | "f32";
  context?: Context;
}

/** @internal A copy between a texture and a buffer takes rows of a multiple of 256 bytes. */
export const paddedWidth = (width: number) => Math.ceil(width / 64) * 64;

const LUMA = Int32Array.of(19595, 38470, 7471); // in 65536ths

function sizeOf(source: Drawable): [width: number, height: number] {
  const sizes = source as Partial<HTMLVideoElement & HTMLImageElement & VideoFrame>;
  const width = sizes.videoWidth ?? sizes.naturalWidth ?? sizes.displayWidth ?? sizes.width;
  const height = sizes.videoHeight ?? sizes.naturalHeight ?? sizes.displayHeight ?? sizes.height;
  if (width && height && sizes.complete !== false && sizes.readyState !== 1) return [width, height];
  throw new RangeError(`fromPixels: the ${tagOf(source)} has no pixels: it is empty, closed or still loading`);
}

/** The copy goes out at once, so it does not wait with the context's own work while the source changes. */
function copyOnDevice(context: Context, device: GPUDevice, source: Drawable, width: number, height: number): Tensor {
  const shape = [height, paddedWidth(width), 4];
  const [buffer, refusal] = attempt(device, "a picture", () => {
    const texture = device.createTexture({ size: [width, height], format: "rgba8unorm", usage: USAGE.texture });
    try {
      device.queue.copyExternalImageToTexture({ source }, { texture, premultipliedAlpha: false }, [width, height]);
      const buffer = device.createBuffer({ size: 4 * height * shape[1], usage: USAGE.storage });
      const encoder = device.createCommandEncoder();
      encoder.copyTextureToBuffer({ texture }, { buffer, bytesPerRow: 4 * shape[1] }, [width, height]);
      device.queue.submit([encoder.finish()]);
      return buffer;
    } finally {
      texture.destroy();
    }
  });
  const handle = context.call("from_buffer", context.handle, dtypeCode("u8"), int64s(shape), 3, context.core.wrapBuffer(buffer, refusal));
  void context.core.ready().then(() => buffer.destroy());
  return adopt(context, handle).slice(1, 0, width);
}

/** @internal u8 [height, width, channels], with the channels that the source has. */
export function bytesOf(source: PixelSource, context: Context): Tensor {
  void context.handle; // It throws if the context is closed.
  if ("data" in source) {
    const { width, height, data } = source, channels = data.length / (width * height);
    if ([1, 2, 3, 4].includes(channels)) return tensor(data, { shape: [height, width, channels], context });
    throw new RangeError(`${width} × ${height} pixels cannot have ${data.length} bytes`);
  }
  const { device, info } = context;
  const [width, height] = sizeOf(source);
  const fits = device && Math.max(width, height) <= device.limits.maxTextureDimension2D && 4 * height * paddedWidth(width) <= info.limits.maxBindingBytes;
  try {
    if (fits) return scope(() => copyOnDevice(context, device, source, width, height));
  } catch (error) {
    // Firefox copies no video to a texture, and nor does Chromium where it draws pages without a GPU.
    if (!/Video/.test(tagOf(source))) throw error;
  }
  return bytesOf(readPixels(source, width, height), context);
}

/** @internal From bytes of grey or colour, with or without alpha. */
export function withChannels(bytes: Tensor, channels: number): Tensor {
  const { context, shape: [height, width, given] } = bytes;
  if (channels === given) return bytes;
  const colour = given < 3 ? bytes.slice(2, 0, 1).broadcastTo([height, width, 3]) : bytes.slice(2, 0, 3);
  if (channels === 3) return colour;
  if (channels === 1) return colour.cast("i32").mul(tensor(LUMA, { context })).sum(2, { keepDims: true, dtype: "i32" }).add(1 << 15).shiftRight(16).cast("u8");
  return given === 2 ? bytes.take(tensor(Int32Array.of(0, 0, 0, 1), { context }), 2) : colour.pad([[0, 0], [0, 0], [0, 1]], 255);
}

/** @internal */
export const PIXEL_SOURCE = kind("a canvas, an image, a video, a VideoFrame, an ImageBitmap or an ImageData of bytes", (value) =>
  /^(ImageBitmap|OffscreenCanvas|VideoFrame|HTML(Canvas|Image|Video)Element)$/.test(tagOf(value)) || /^Uint8/.test(tagOf((value as Pixels | undefined)?.data)));

const OPTIONS = fields({ channels: oneOf(1, 3, 4), dtype: oneOf("u8", "f32"), context: CONTEXT });

/**
 * What the source shows now, as [height, width, channels]. On a GPU the pixels do not pass through the host.
 * Colours are not multiplied by their alpha. The source may be changed or closed as soon as this returns.
 */
export const fromPixels = checked("fromPixels", { source: PIXEL_SOURCE, "options?": OPTIONS },
  (source: PixelSource, options: PixelOptions = {}): Tensor => {
    const { channels = 3, dtype = "u8", context = current() } = options;
    if (recorder.isActive) throw new TypeError("fromPixels: a compiled function would keep this picture: pass the tensor as an argument");
    return scope(() => {
      const bytes = withChannels(bytesOf(source, context), channels);
      return dtype === "u8" ? bytes : bytes.cast("f32").div(255);
    });
  });
