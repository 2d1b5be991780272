// Runs in the page: a GPU that offers only WebGPU's compatibility level, with the lowest limits.

const requestAdapter = () => navigator.gpu.requestAdapter({ featureLevel: "compatibility" });

const plain = await (await requestAdapter()).requestDevice();
if (plain.features.has("core-features-and-limits")) throw new Error("this browser does not enforce the compatibility level");

// Early versions of that level have 4 storage buffers.
const limits = new Proxy({}, { get: (_, name) => (name === "maxStorageBuffersPerShaderStage" ? 4 : plain.limits[name]) });

export const gpu = {
  async requestAdapter({ featureLevel }) {
    if (featureLevel !== "compatibility") return null;
    const adapter = await requestAdapter();
    return { info: adapter.info, features: new Set(), limits, requestDevice: (wanted) => adapter.requestDevice(wanted) };
  },
};
