// The types for TypeScript 5, which knows no WebGPU. Later versions do, and would collide with these.
/// <reference types="@webgpu/types" />
export * from "./dist/index.js";
