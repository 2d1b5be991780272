// Asking WebGPU for a device.
import { CoreError, DEVICE, messageOf } from "../core/error.js";

export const MATRICES = "chromium-experimental-subgroup-matrix" as GPUFeatureName;
const FEATURES: GPUFeatureName[] = ["core-features-and-limits", "shader-f16", "subgroups", "timestamp-query", MATRICES];
const LIMITS = [
  "maxBufferSize", "maxStorageBufferBindingSize", "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupsPerDimension", "maxComputeInvocationsPerWorkgroup", "maxComputeWorkgroupStorageSize",
  "maxComputeWorkgroupSizeX", "maxComputeWorkgroupSizeY", "maxComputeWorkgroupSizeZ",
] as const;

function refuse(cause: string): never {
  throw new CoreError(DEVICE, cause);
}

/** Checks both the flag and the names: Firefox gives no names, and Dawn flags only SwiftShader. */
export function isSoftware(info: Partial<GPUAdapterInfo> = {}): boolean {
  const names = [info.vendor, info.architecture, info.device, info.description].join(" ");
  return info.isFallbackAdapter || /swiftshader|llvmpipe|softpipe|\bsoftware\b|\bwarp\b|basic render/i.test(names);
}

type MatrixInfo = Partial<GPUAdapterInfo> & {
  subgroupMatrixConfigs?: Iterable<{ componentType: string; resultComponentType: string; M: number; N: number; K: number }>;
};

/** In Node, only the adapter lists the shapes of matrix units; the device's copy of its info has none. */
const adapterInfos = new WeakMap<GPUDevice, MatrixInfo>();

/** Each side of the largest tile that kernels can use, with f16 operands and f32 sums; or 0. */
export function unitSizeOf(device: GPUDevice): number {
  const info: MatrixInfo | undefined = adapterInfos.get(device) ?? device.adapterInfo;
  const configs = [...info?.subgroupMatrixConfigs ?? []].filter((c) => c.componentType === "f16" && c.resultComponentType === "f32");
  return [16, 8].find((size) => configs.some(({ M, N, K }) => M === size && N === size && K === size)) ?? 0;
}

/** Prefers hardware to software, and then the core feature level to the compatibility one. */
async function requestAdapter(gpu: GPU, powerPreference?: GPUPowerPreference): Promise<GPUAdapter> {
  const request = (options: GPURequestAdapterOptions) => gpu.requestAdapter({ ...options, ...(powerPreference && { powerPreference }) })
    .catch((cause) => refuse(`no adapter: ${messageOf(cause)}`));
  const core = await request({});
  if (core && !isSoftware(core.info)) return core;
  const older = await request({ featureLevel: "compatibility" });
  if (older && !isSoftware(older.info)) return older;
  return core ?? older ?? refuse("no adapter: WebGPU offers no GPU here");
}

/** Requests all of the adapter's limits: presets and caps narrow them in the core. */
export async function requestDevice(gpu: GPU | undefined, takesSoftware: boolean, power?: GPUPowerPreference): Promise<GPUDevice> {
  if (!gpu) refuse("no navigator.gpu: WebGPU needs a secure page, in a browser that has it");
  const adapter = await requestAdapter(gpu, power);
  if (!takesSoftware && isSoftware(adapter.info))
    refuse('the only adapter is software, which is slower than the CPU; { device: "gpu" } opens it');
  const device = await adapter.requestDevice({
    requiredFeatures: FEATURES.filter((name) => adapter.features.has(name)),
    requiredLimits: Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]])),
  }).catch((cause) => refuse(`no device: ${messageOf(cause)}`));
  adapterInfos.set(device, adapter.info);
  return device;
}
