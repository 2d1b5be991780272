// Custom WGSL, which takes its place in the lazy graph beside the ops.
import { BOOLEAN, checked, checkMethods, F32, fields, INTEGERS, listOf, STRING } from "../core/arguments.js";
import { KERNEL } from "../generated/abi.js";
import { CONTEXT, current, type Context } from "./context.js";
import { CoreError } from "../core/core.js";
import { int64s, pointers } from "../core/marshal.js";
import { Resource } from "../tensor/resource.js";
import { adoptAll, SOME_VALUES, VALUES, withHandles, type Tensor, type Value } from "../tensor/tensor.js";

export interface KernelOptions {
  /** Lists such as "x: f32, ids: i32". */
  outputs: string;
  inputs?: string;
  scalars?: string;
  /** With an entry point, the source is a whole shader; else, statements for each point `i` of the grid. */
  entry?: string;
  /** It writes every element of its outputs, so those that it starts from give only a shape. */
  writesAll?: boolean;
  /** For a whole shader: the library declares WORKGROUP_SIZE, and the grid's x counts invocations. */
  tuneWorkgroup?: boolean;
  context?: Context;
}

export interface KernelArguments {
  /** What the outputs hold at the start. These do not change. */
  outputs: readonly Value[];
  inputs?: readonly Value[];
  scalars?: readonly number[];
  /** x, y, z. Left out, a point for each element of the first output. */
  grid?: readonly number[];
}

/** Compiled WGSL, which `kernel` makes. */
export class Kernel extends Resource {
  /** What the outputs hold afterwards. It is lazy, like an op. */
  run({ outputs, inputs = [], scalars = [], grid = [outputs[0].size] }: KernelArguments): Tensor[] {
    const n = outputs.length;
    return withHandles([...outputs, ...inputs], (context, handles) => {
      const tensors = [pointers(handles.slice(0, n)), n, pointers(handles.slice(n)), inputs.length];
      const numbers = [Float64Array.from(scalars), scalars.length, int64s(grid), grid.length];
      return adoptAll(context, n, (out) => context.call("kernel_run", this.handle, ...tensors, ...numbers, out));
    }, this.context);
  }
}

checkMethods(Kernel, {
  run: { options: fields({ outputs: SOME_VALUES, inputs: VALUES, scalars: listOf("a list of numbers that fit in f32", F32), grid: INTEGERS }, "outputs") },
});

const OPTIONS = fields({
  outputs: STRING, inputs: STRING, scalars: STRING, entry: STRING, writesAll: BOOLEAN, tuneWorkgroup: BOOLEAN, context: CONTEXT,
}, "outputs");

const compiling = new Map<string, Promise<Kernel>>();

/** Compiles WGSL. It rejects on the CPU, and with the line and column of a mistake. */
export const kernel = checked("kernel", { source: STRING, options: OPTIONS },
  async (source: string, options: KernelOptions): Promise<Kernel> => {
    const { context = current() } = options;
    // A second compile of the same text hits the core's cache and would miss an error, so it waits for the first.
    const made = Promise.allSettled([compiling.get(source)]).then(() => compile(source, options, context));
    compiling.set(source, made);
    try {
      return await made;
    } finally {
      if (compiling.get(source) === made) compiling.delete(source);
    }
  });

async function compile(source: string, options: KernelOptions, context: Context): Promise<Kernel> {
  const { outputs, inputs = "", scalars = "", entry } = options;
  const flags = (options.writesAll ? KERNEL.writes_all : 0) | (options.tuneWorkgroup ? KERNEL.tune_workgroup : 0);
  const args = [context.handle, outputs, inputs, scalars, source];
  const earlier = context.core.latestPipeline;
  const handle = entry ? context.call("kernel_from_wgsl", ...args, entry, flags) : context.call("kernel_from_body", ...args, flags);
  const made = new Kernel(context, handle, "kernel_release");
  const pipeline = context.core.latestPipeline === earlier ? undefined : context.core.latestPipeline;
  await pipeline?.pending;
  const code = context.call("kernel_status", handle);
  const error = code ? new CoreError(code, context.text(context.call("kernel_error", handle))) : pipeline?.error;
  if (!error) return made;
  made.dispose();
  throw error;
}
