// Says what the page runs on, and the limits of that.
import type * as tw from "tenweft";

import { element, find, setTerms, setText } from "../ui/dom.js";
import { memorySize } from "../ui/format.js";

/** The module is linked with this much, and runs on the page's own thread. */
const CPU_LIMITS = [["Memory for all tensors", memorySize(2 ** 31)], ["Threads", "1"], ["Vectors", "128-bit SIMD"], ["Arithmetic", "32-bit"]];

function gpuLimits({ limits, features, hasMatrixUnits }: tw.DeviceInfo): string[][] {
  const offered = Object.entries({ ...features, "matrix units": hasMatrixUnits }).flatMap(([name, has]) => (has ? [name] : []));
  return [
    ["Largest buffer", memorySize(limits.maxBufferBytes)],
    ["Largest binding", memorySize(limits.maxBindingBytes)],
    ["Workgroup memory", memorySize(limits.maxWorkgroupBytes)],
    ["Workgroup threads", limits.maxInvocations.toLocaleString("en")],
    ["Workgroups per axis", limits.maxWorkgroups.toLocaleString("en")],
    ["Buffers per kernel", String(limits.maxStorageBuffers)],
    ["Features", offered.join(", ") || "none"],
  ];
}

/** A remark, and the address and the name of the other choice. */
function alternative({ backend, fallback, info }: tw.Context): string[] {
  if (backend === "gpu") return [info.kind === "software" ? "This GPU is emulated, and slow." : "", "?cpu", "Run on the CPU"];
  if (!fallback) return ["You chose it.", "./", "Run on the GPU"];
  if (fallback.includes("software")) return ["The only GPU here is emulated, which is slower.", "?gpu", "Run on it anyway"];
  return [`There is no WebGPU here (${fallback}).`];
}

export function showDevice(context: tw.Context): void {
  const { backend, info } = context;
  const [remark, href, name] = alternative(context);
  setText("#status", backend === "gpu" ? `WebGPU on ${info.name}` : "On the CPU, in WebAssembly");
  setTerms(find("#limits dl"), backend === "gpu" ? gpuLimits(info) : CPU_LIMITS);
  find("#limits p").replaceChildren(`${remark} `, href ? element("a", [name], { href }) : "");
}
