// Models in ONNX files.
export type { HostData, Input } from "./inputs.js";
export { load, type LoadOptions, type ModelSource } from "./load.js";
export { Model, type Inputs, type RunOptions } from "./model.js";
export type { Port } from "./report.js";
