// tenweft: tensor programs on any GPU, through WebGPU.
/// <reference types="@webgpu/types" preserve="true" />
import "./ops/methods.js";

export { fromBuffer, toBuffer } from "./runtime/buffer.js";
export { configure, Context, current, stats, synchronize, use } from "./runtime/context.js";
export type { DeviceInfo, Settings, Stats } from "./runtime/context.js";
export { arange, fromBytes, full, ones, tensor, zeros } from "./ops/create.js";
export type { CreateOptions, Nested, Shape, TensorOptions } from "./ops/create.js";
export { customGradient, type Backward } from "./transforms/custom_gradient.js";
export { CoreError } from "./core/error.js";
export type { DType, Elements, TypedArray } from "./tensor/dtype.js";
export * from "./runtime/evaluate.js";
export { expression } from "./ops/expression.js";
export { grad, valueAndGrad, vjp, type Tensors } from "./transforms/grad.js";
export * from "./runtime/init.js";
export * from "./runtime/kernel.js";
export * as linalg from "./ops/linalg.js";
export * as nn from "./ops/nn.js";
export * as llm from "./llm/llm.js";
export * as onnx from "./onnx/onnx.js";
export * from "./ops/ops.js";
export * as optim from "./train/optim.js";
export * from "./transforms/program.js";
export * from "./ops/q4.js";
export * from "./ops/quantize.js";
export * as random from "./ops/random.js";
export * as signal from "./ops/signal.js";
export * as tasks from "./tasks/tasks.js";
export { keep, scope } from "./tensor/resource.js";
export { Tensor, Value, type Operand } from "./tensor/tensor.js";
export * from "./runtime/transfer.js";
export type { Tree } from "./tensor/tree.js";
export { Variable, variable } from "./tensor/variable.js";
export { inspectFile, loadFile, loadNpy, saveNpy, saveSafetensors } from "./files/files.js";
export type { FileInfo, FileSource, FileTensor, LoadedFile, LoadOptions, MetadataItem } from "./files/files.js";
export * from "./train/checkpoint.js";
export * from "./runtime/profile.js";
export * as tuning from "./runtime/tuning.js";
