// Pixels in and out. Rows of 67 pixels are padded on a GPU.
import * as tw from "../../dist/index.js";
import { fails, holds, same } from "./expect.mjs";

const [WIDTH, HEIGHT] = [67, 3];
const level = (i) => (i * 37 + (i >> 5)) % 256;
const opaque = (i) => (i % 4 === 3 ? 255 : level(i));
const imageOf = (byteAt) => new ImageData(Uint8ClampedArray.from({ length: 4 * WIDTH * HEIGHT }, (_, i) => byteAt(i)), WIDTH);
const element = () => document.createElement("canvas");

function drawn(byteAt, canvas = new OffscreenCanvas(1, 1)) {
  Object.assign(canvas, { width: WIDTH, height: HEIGHT }).getContext("2d").putImageData(imageOf(byteAt), 0, 0);
  return canvas;
}

function shown(canvas) {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  return copy.getImageData(0, 0, canvas.width, canvas.height).data;
}

async function holdsPicture(source, byteAt) {
  const rgba = tw.fromPixels(source, { channels: 4 });
  same([rgba.dtype, rgba.shape], ["u8", HEIGHT, WIDTH, 4]);
  await holds(rgba, byteAt, 0);
}

export const pixels = {
  async "each kind of source gives its pixels"() {
    const canvas = drawn(opaque, element());
    const image = Object.assign(new Image(), { src: canvas.toDataURL(), width: 9 });
    await image.decode();
    const frame = new VideoFrame(canvas, { timestamp: 0 });
    for (const source of [canvas, drawn(opaque), image, frame, imageOf(opaque), await createImageBitmap(canvas)]) await holdsPicture(source, opaque);
    frame.close();
  },

  async "a video gives its frame, at the frame's size"() {
    const canvas = drawn(() => 255, element());
    const video = Object.assign(document.createElement("video"), { muted: true, width: 9 });
    await fails(() => tw.fromPixels(video), /HTMLVideoElement has no pixels/);
    video.srcObject = canvas.captureStream();
    const timer = setInterval(() => drawn(() => 255, canvas), 10);
    await video.play().finally(() => clearInterval(timer));
    await holdsPicture(video, () => 255);
    video.srcObject.getTracks()[0].stop();
  },

  async "colours are not multiplied by their alpha"() {
    await holdsPicture(await createImageBitmap(imageOf(level), { premultiplyAlpha: "none" }), level);
    const faint = (i) => [255, 0, 255, 51][i % 4];
    await holdsPicture(drawn(faint), faint);
  },

  async "RGB, grey and floats"() {
    const canvas = drawn(opaque);
    await holds(tw.fromPixels(canvas, { dtype: "f32" }), (i) => level(i + Math.floor(i / 3)) / 255, 1e-6);
    canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.of(255, 0, 0, 255, 0, 255, 0, 255, 0, 0, 255, 255, 255, 255, 255, 255), 4), 0, 0);
    const grey = tw.fromPixels(canvas, { channels: 1 });
    same([grey.shape, (await grey.read()).slice(0, 4)], [HEIGHT, WIDTH, 1, 76, 150, 29, 255]); // as Pillow's
  },

  async "a source may change at once, even while earlier work is held back"() {
    const canvas = drawn(opaque);
    const bitmap = await createImageBitmap(canvas);
    tw.evaluate(tw.ones([77, 77]).cumsum()); // It waits for its memory and its shader.
    const before = [canvas, bitmap].map((source) => tw.fromPixels(source, { channels: 4 }));
    bitmap.close();
    await holdsPicture(drawn(() => 255, canvas), () => 255);
    for (const rgba of before) await holds(rgba, opaque, 0);
    await fails(() => tw.fromPixels(bitmap), /ImageBitmap has no pixels/);
  },

  async "a picture past a binding's size"(options) {
    const context = await tw.init({ ...options, limits: { maxBindingBytes: 65536 } });
    const canvas = new OffscreenCanvas(3, 300);
    canvas.getContext("2d").fillRect(0, 0, 3, 300);
    await holds(tw.fromPixels(canvas, { channels: 4, context }), (i) => (i % 4 === 3 ? 255 : 0));
    context.close();
  },

  async "a canvas shows a tensor, whatever it held and however it was styled"() {
    const image = tw.fromPixels(imageOf(opaque));
    const used = drawn(() => 200, element());
    Object.assign(used.getContext("2d"), { globalAlpha: 0.2 }).translate(1, 1);
    for (const canvas of [element(), new OffscreenCanvas(5, 5), used]) {
      await tw.toPixels(image, canvas);
      same([canvas.width, canvas.height, shown(canvas)], [WIDTH, HEIGHT, imageOf(opaque).data]);
    }
  },

  async "floats are rounded and clamped, grey is spread, and alpha is kept"() {
    const canvas = element();
    await tw.toPixels(tw.tensor([[-1, 0.499, 0.501, 7, NaN]]), canvas);
    same(shown(canvas), [0, 127, 128, 255, 0].map((grey) => [grey, grey, grey, 255]));
    await tw.toPixels(tw.tensor([[[300, -5, 255, 51], [9, 9, 9, 0]]], { dtype: "i32" }), canvas);
    same(shown(canvas), [255, 0, 255, 51, 0, 0, 0, 0]);
    await tw.toPixels(tw.tensor([[[1, 0.2]]]), canvas);
    same(shown(canvas), [255, 255, 255, 51]);
  },

  async "what cannot be a picture is refused"() {
    await fails(() => tw.toPixels(tw.ones([3, 8, 8]), element()), /shape must be.*\[3,8,8\]/);
    await fails(() => tw.toPixels(tw.ones([2, 2]), element().getContext("bitmaprenderer").canvas), /must be new or have a 2D context/);
    await fails(() => tw.fromPixels(new Blob()), /source must be a canvas/);
    await fails(() => tw.fromPixels({ width: 2, height: 2, data: new Uint8Array(5) }), /2 × 2 pixels cannot have 5 bytes/);
    await fails(tw.compile(() => tw.fromPixels(drawn(opaque))), /pass the tensor as an argument/);
  },
};

/** For a browser that draws its pages with the GPU too. */
export const canvases = {
  async "from a video frame to a 2D canvas, as on hardware, with no pixel on the host"() {
    tw.current().info.kind = "other";
    const [frame, canvas] = [new VideoFrame(drawn(opaque), { timestamp: 0 }), element()];
    const before = tw.stats();
    await tw.toPixels(tw.fromPixels(frame), canvas);
    frame.close();
    const after = tw.stats();
    same([after.bytesUploaded, after.bytesDownloaded, shown(canvas)], [before.bytesUploaded, before.bytesDownloaded, imageOf(opaque).data]);
    for (const [name, check] of Object.entries(pixels)) if (/^a video|^a canvas|^floats/.test(name)) await check();
  },

  async "to a WebGPU canvas and back, with no pixel on the host"() {
    const canvas = new OffscreenCanvas(1, 1).getContext("webgpu").canvas;
    const before = tw.stats();
    await tw.toPixels(tw.fromPixels(drawn(opaque)), canvas);
    const again = tw.fromPixels(canvas, { channels: 4 });
    const after = tw.stats();
    same([after.bytesUploaded, after.bytesDownloaded], [before.bytesUploaded, before.bytesDownloaded]);
    await holds(again, opaque, 0);
  },
};

export const pixelsOnDevice = {
  async "a picture that the device refuses fails its tensor alone"() {
    const { device } = tw.current();
    device.createTexture = (settings) => GPUDevice.prototype.createTexture.call(device, { ...settings, mipLevelCount: 99 });
    const refused = tw.fromPixels(drawn(opaque), { channels: 4 });
    delete device.createTexture;
    await fails(() => refused.read(), /refused to copy a picture/);
    await holdsPicture(drawn(opaque), opaque);
  },
};
