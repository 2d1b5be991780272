// A picture's pixels, through the browser's own decoders: upright, and with the colours that the file stores.
import { kind, OBJECT, show } from "../core/arguments.js";
import { messageOf } from "../core/error.js";
import type { Tensor } from "../tensor/tensor.js";

/** Rows of 1 to 4 bytes to a pixel, as in an ImageData. */
export interface Pixels {
  width: number;
  height: number;
  data: Uint8Array | Uint8ClampedArray;
}

/** A tensor is u8 [height, width] or [height, width, channels]. Node has no decoders, and takes only that or `Pixels`. */
export type Picture = ImageBitmapSource | Pixels | Tensor;

/** @internal */
export const PICTURE = kind("a Blob, an image, a canvas, pixels or a tensor", OBJECT.test);

/** A 2D canvas multiplies colours by their alpha, and so loses them. WebGL does not. */
function readExactly(bitmap: ImageBitmap, { width, height, data }: Pixels): void {
  const gl = new OffscreenCanvas(1, 1).getContext("webgl2");
  if (!gl) throw new Error("a transparent picture needs WebGL 2");
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, bitmap);
  gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
  gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
  gl.readPixels(0, 0, width, height, gl.RGBA, gl.UNSIGNED_BYTE, data);
  const failed = gl.getError();
  gl.getExtension("WEBGL_lose_context")?.loseContext();
  if (failed) throw new Error("it is too large for WebGL");
}

/** @internal */
export async function decode(picture: ImageBitmapSource | Pixels): Promise<Pixels> {
  if ("data" in picture) return picture;
  let bitmap;
  try {
    await (picture as Partial<HTMLImageElement>).decode?.(); // An image may still be loading.
    bitmap = await createImageBitmap(picture, { premultiplyAlpha: "none", colorSpaceConversion: "none" });
    const canvas = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d", { willReadFrequently: true })!;
    canvas.drawImage(bitmap, 0, 0);
    const pixels = canvas.getImageData(0, 0, bitmap.width, bitmap.height);
    let alpha = 255;
    for (let at = 3, { data } = pixels; at < data.length; at += 4) alpha &= data[at];
    if (alpha < 255) readExactly(bitmap, pixels);
    return pixels;
  } catch (cause) {
    const name = (picture as File).name || (picture as HTMLImageElement).src;
    throw new Error(`cannot read ${name ? show(name) : "the picture"}: ${messageOf(cause)}`, { cause });
  } finally {
    bitmap?.close();
  }
}
