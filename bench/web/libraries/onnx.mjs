import * as ort from "onnxruntime-web/webgpu";
import { readFile } from "node:fs/promises";

import { encodeModel } from "../onnx-model.mjs";

const WASM = import.meta.resolve("onnxruntime-web/ort-wasm-simd-threaded.asyncify.wasm");

function upload(device, values, dims) {
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const buffer = device.createBuffer({ size: values.byteLength, usage });
  device.queue.writeBuffer(buffer, 0, values);
  return ort.Tensor.fromGpuBuffer(buffer, { dataType: "float32", dims });
}

export async function prepare(work, inputs) {
  ort.env.wasm.numThreads = 1;
  ort.env.wasm.wasmBinary = await readFile(new URL(WASM));
  const session = await ort.InferenceSession.create(encodeModel(work), {
    executionProviders: ["webgpu"],
    preferredOutputLocation: "gpu-buffer",
  });
  const device = await ort.env.webgpu.device;
  const feeds = Object.fromEntries(
    session.inputNames.map((name, i) => [name, upload(device, inputs[i], work.shape)]),
  );
  let result;
  return {
    async run() {
      result?.dispose();
      result = (await session.run(feeds)).y;
    },
    read: () => result.getData(),
  };
}
