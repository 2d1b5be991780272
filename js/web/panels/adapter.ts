// Says what the page runs on.
import type * as tw from "tenweft";

import { element, figure, find, setText } from "../dom.js";

function bytes(count: number): string {
  const power = Math.min(Math.floor(Math.log2(count) / 10), 3);
  return `${figure(count / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

function describeGpu({ limits, features }: tw.DeviceInfo): string[][] {
  const offered = Object.entries(features).flatMap(([name, has]) => (has ? [name] : []));
  return [
    ["Largest buffer", bytes(limits.maxBufferBytes)],
    ["Largest binding", bytes(limits.maxBindingBytes)],
    ["Workgroup memory", bytes(limits.maxWorkgroupBytes)],
    ["Invocations per workgroup", limits.maxInvocations.toLocaleString("en")],
    ["Workgroups per axis", limits.maxWorkgroups.toLocaleString("en")],
    ["Storage buffers per kernel", String(limits.maxStorageBuffers)],
    ["Optional features", offered.join(", ") || "none"],
  ];
}

export function showAdapter({ backend, fallback, info }: tw.Context): void {
  const gpu = backend === "gpu";
  setText("#status", gpu ? `WebGPU on ${info.name}` : `On the CPU: ${fallback}`);
  const rows = [["Name", info.name], ["Kind", info.kind], ...(gpu ? describeGpu(info) : [])];
  find("#adapter").replaceChildren(...rows.flatMap(([term, value]) => [element("dt", [term]), element("dd", [value])]));
}
