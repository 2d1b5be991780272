// tenweft: tensor programs on any GPU, through WebGPU.
/// <reference types="@webgpu/types" preserve="true" />
import "./methods.js";

export { fromBuffer, toBuffer } from "./buffer.js";
export { configure, Context, current, stats, synchronize, use } from "./context.js";
export type { DeviceInfo, Settings, Stats } from "./context.js";
export { arange, fromBytes, full, ones, tensor, zeros } from "./create.js";
export type { CreateOptions, Nested, Shape, TensorOptions } from "./create.js";
export { customGradient, type Backward } from "./custom_gradient.js";
export { CoreError } from "./driver_error.js";
export type { DType, Elements, TypedArray } from "./dtype.js";
export * from "./evaluate.js";
export { grad, valueAndGrad, vjp, type Tensors } from "./grad.js";
export * from "./init.js";
export * from "./kernel.js";
export * as nn from "./nn.js";
export * from "./ops.js";
export * as optim from "./optim.js";
export * from "./program.js";
export * from "./q4.js";
export * from "./quantize.js";
export * as random from "./random.js";
export { keep, scope } from "./resource.js";
export { Tensor, Value, type Operand } from "./tensor.js";
export * from "./transfer.js";
export type { Tree } from "./tree.js";
export { Variable, variable } from "./variable.js";
export { inspectFile, loadFile, loadNpy, saveNpy, saveSafetensors } from "./files.js";
export type { FileInfo, FileSource, FileTensor, LoadedFile, LoadOptions, MetadataItem } from "./files.js";
export * from "./checkpoint.js";
export * from "./profile.js";
export * as tuning from "./tuning.js";
