// Pixels in the host's memory.

/** Rows of 1 to 4 bytes to a pixel, as in an ImageData. */
export interface Pixels {
  width: number;
  height: number;
  data: Uint8Array | Uint8ClampedArray;
}

/** What a browser can draw. */
export type Drawable = ImageBitmap | HTMLCanvasElement | OffscreenCanvas | HTMLImageElement | HTMLVideoElement | VideoFrame;

/** A 2D canvas multiplies colours by their alpha, and so loses them. WebGL does not. */
function readExactly(source: Drawable, { width, height, data }: Pixels, withoutWebGL: (data: Pixels["data"]) => void): void {
  const gl = new OffscreenCanvas(1, 1).getContext("webgl2");
  if (!gl) return withoutWebGL(data);
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, source);
  gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
  gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
  gl.readPixels(0, 0, width, height, gl.RGBA, gl.UNSIGNED_BYTE, data);
  const failed = gl.getError();
  gl.getExtension("WEBGL_lose_context")?.loseContext();
  if (failed) throw new Error("it is too large for WebGL");
}

const refuse: (data: Pixels["data"]) => void = () => {
  throw new Error("a transparent picture needs WebGL 2");
};

/** @internal RGBA, with colours that are not multiplied by their alpha. */
export function readPixels(source: Drawable, width: number, height: number, withoutWebGL = refuse): Pixels {
  const canvas = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true })!;
  canvas.drawImage(source, 0, 0, width, height);
  const pixels = canvas.getImageData(0, 0, width, height);
  let alpha = 255;
  for (let at = 3, { data } = pixels; at < data.length; at += 4) alpha &= data[at];
  // A canvas holds its colours multiplied already.
  if (alpha < 255 && !("getContext" in source)) readExactly(source, pixels, withoutWebGL);
  return pixels;
}

/** A frame is exact too, in its own format, but has to be awaited. */
async function readFrame(bitmap: ImageBitmap, data: Pixels["data"]): Promise<void> {
  const frame = new VideoFrame(bitmap, { timestamp: 0 });
  const swapped = frame.format === "BGRA";
  await frame.copyTo(data).finally(() => frame.close());
  for (let at = 0; swapped && at < data.length; at += 4) [data[at], data[at + 2]] = [data[at + 2], data[at]];
}

/** @internal As `readPixels`, but it needs no WebGL. */
export async function readBitmap(bitmap: ImageBitmap): Promise<Pixels> {
  let reading: Promise<void> | undefined;
  const pixels = readPixels(bitmap, bitmap.width, bitmap.height, (data) => void (reading = readFrame(bitmap, data)));
  await reading;
  return pixels;
}
