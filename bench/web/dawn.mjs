// Makes Node look enough like a browser for the libraries, with Dawn as its WebGPU.
import { create, globals } from "webgpu";

/** Dawn's bindings cannot read shared memory, which is where ONNX Runtime keeps its data. */
function copySharedUploads() {
  const { prototype } = globals.GPUQueue;
  const { writeBuffer } = prototype;
  prototype.writeBuffer = function (buffer, at, data, offset = 0, size = undefined) {
    const view = data instanceof SharedArrayBuffer ? new Uint8Array(data) : data;
    if (!(view.buffer instanceof SharedArrayBuffer))
      return writeBuffer.call(this, buffer, at, data, offset, size);
    const end = size === undefined ? undefined : offset + size;
    return writeBuffer.call(this, buffer, at, view.slice(offset, end));
  };
}

/** Gives a record of the device that a library goes on to open, so all are awaited alike. */
export function installDawn() {
  Object.assign(globalThis, globals);
  const value = { gpu: create([]), userAgent: "Node.js", hardwareConcurrency: 1 };
  Object.defineProperty(globalThis, "navigator", { value, configurable: true });
  copySharedUploads();

  const opened = {};
  const { prototype } = globals.GPUAdapter;
  const { requestDevice } = prototype;
  prototype.requestDevice = async function (descriptor) {
    opened.adapter = this.info.device || this.info.description;
    opened.device = await requestDevice.call(this, descriptor);
    return opened.device;
  };
  return opened;
}
