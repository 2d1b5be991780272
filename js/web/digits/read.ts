import * as tw from "tenweft";

/** Computes an f32 tensor, reads it, and frees all that was made on the way. */
export async function read(compute: () => tw.Tensor): Promise<Float32Array> {
  const result = tw.scope(compute);
  try {
    return await result.read("f32");
  } finally {
    result.dispose();
  }
}
