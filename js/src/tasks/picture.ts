// A picture's pixels. A file goes through the browser's own decoders: upright, and with the colours that it stores.
import { either, kind, show, tagOf } from "../core/arguments.js";
import { messageOf } from "../core/error.js";
import { bytesOf, PIXEL_SOURCE, type PixelSource } from "../pixels/from.js";
import { readBitmap } from "../pixels/host.js";
import type { Context } from "../runtime/context.js";
import { keep } from "../tensor/resource.js";
import { VALUE, type Tensor } from "../tensor/tensor.js";

export type { Pixels } from "../pixels/host.js";

/** A tensor is u8 [height, width] or [height, width, channels]. Node has no decoders, and takes only that or `Pixels`. */
export type Picture = Blob | SVGImageElement | PixelSource | Tensor;

const ENCODED = kind("a Blob", (value) => /^(Blob|File|(HTML|SVG)ImageElement)$/.test(tagOf(value)));

/** @internal */
export const PICTURE = either(ENCODED, PIXEL_SOURCE, VALUE);

/** @internal A source that can change is taken before this returns. */
export async function decode(picture: Exclude<Picture, Tensor>, context: Context): Promise<Tensor> {
  let bitmap;
  try {
    if (!context.device && tagOf(picture) === "ImageBitmap") return bytesOf(await readBitmap(picture as ImageBitmap), context);
    if (!ENCODED.test(picture)) return keep(bytesOf(picture as PixelSource, context));
    await (picture as Partial<HTMLImageElement>).decode?.(); // An image may still be loading.
    bitmap = await createImageBitmap(picture as Blob, { premultiplyAlpha: "none", colorSpaceConversion: "none" });
    // A file is on the host anyway, and on its way to a texture Firefox rounds the colours of faint pixels.
    return bytesOf(await readBitmap(bitmap), context);
  } catch (cause) {
    const name = (picture as File).name || (picture as HTMLImageElement).src;
    throw new Error(`cannot read ${name ? show(name) : "the picture"}: ${messageOf(cause)}`, { cause });
  } finally {
    bitmap?.close();
  }
}
