// Asking WebGPU for a device.
import { CoreError, DEVICE, messageOf } from "./driver_error.js";

const FEATURES: GPUFeatureName[] = ["shader-f16", "subgroups", "timestamp-query"];
const LIMITS = [
  "maxBufferSize", "maxStorageBufferBindingSize", "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupsPerDimension", "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX", "maxComputeWorkgroupSizeY", "maxComputeWorkgroupStorageSize",
] as const;

/** With all of the adapter's limits: presets and caps narrow them in the core. */
export async function requestDevice(gpu: GPU | undefined, powerPreference?: GPUPowerPreference): Promise<GPUDevice> {
  const refuse = (cause: string): never => {
    throw new CoreError(DEVICE, cause);
  };
  if (!gpu) return refuse("no navigator.gpu: WebGPU needs a secure page, in a browser that has it");
  const adapter = await gpu.requestAdapter(powerPreference ? { powerPreference } : {})
    .catch((cause) => refuse(`no adapter: ${messageOf(cause)}`));
  if (!adapter) return refuse("no adapter: WebGPU offers no GPU here");
  return adapter.requestDevice({
    requiredFeatures: FEATURES.filter((name) => adapter.features.has(name)),
    requiredLimits: Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]])),
  }).catch((cause) => refuse(`no device: ${messageOf(cause)}`));
}
