// Runs in the page: a GPU that offers only WebGPU's compatibility level, with the lowest limits.

const requestAdapter = () => navigator.gpu.requestAdapter({ featureLevel: "compatibility" });

const plain = await (await requestAdapter()).requestDevice();
if (plain.features.has("core-features-and-limits")) throw new Error("this browser does not enforce the compatibility level");

export const gpu = {
  async requestAdapter({ featureLevel }) {
    if (featureLevel !== "compatibility") return null;
    const adapter = await requestAdapter();
    return { info: adapter.info, features: new Set(), limits: plain.limits, requestDevice: (wanted) => adapter.requestDevice(wanted) };
  },
};
