// A loaded model, and its runs.
import { checkMethods, fields, kind, RECORD } from "../core/arguments.js";
import type { Context } from "../runtime/context.js";
import { keep, Resource } from "../tensor/resource.js";
import { adoptAll, Tensor } from "../tensor/tensor.js";
import { withInputs, type Input } from "./inputs.js";
import { readReport, type Port, type Report } from "./report.js";

export type Inputs = Readonly<Record<string, Input>>;

export interface RunOptions {
  /** These stand in for the weights of the same names, in this run alone. */
  weights?: Inputs;
}

/** A graph with its weights on a device. No scope owns one. */
export class Model extends Resource {
  readonly #report: Report;

  /** @internal Made by `load`. */
  constructor(context: Context, handle: number) {
    super(context, handle, "onnx_close");
    this.#report = readReport(context.core, context.call("onnx_describe", handle));
  }

  /** What a run must be given. */
  get inputs(): readonly Port[] {
    return this.#report.inputs;
  }

  get outputs(): readonly Port[] {
    return this.#report.outputs;
  }

  /** The file's properties. */
  get metadata(): Readonly<Record<string, string>> {
    return this.#report.metadata;
  }

  /** The float weights, as new tensors that share their memory. */
  get weights(): Record<string, Tensor> {
    void this.handle; // It throws if the model is disposed.
    const { context } = this;
    return Object.fromEntries(this.#report.weights.map(({ name, tensor }) => [name, new Tensor(context, context.call("retain", tensor))]));
  }

  /**
   * Queues the model's work, and gives its outputs, which no scope owns. It waits for the device only where
   * a shape or a branch depends on a value there. The inputs may be changed or disposed meanwhile.
   */
  async run(inputs: Inputs, options: RunOptions = {}): Promise<Record<string, Tensor>> {
    const job = this.#start(inputs, options);
    for (let pause; (pause = this.context.call("onnx_step", job));) await this.context.core.completion(pause);
    const outputs = this.#finish(job);
    for (const output of Object.values(outputs)) keep(output);
    return outputs;
  }

  /** The same as an op, for `scope`, `compile` and `grad`. Where it would have to wait, it throws on a GPU and blocks on the CPU. */
  runSync(inputs: Inputs, options: RunOptions = {}): Record<string, Tensor> {
    const { context } = this;
    const job = this.#start(inputs, options);
    for (let pause; (pause = context.call("onnx_step", job));) {
      let isComplete = false;
      void context.core.completion(pause, () => (isComplete = true));
      context.core.turns.finish();
      if (isComplete) continue;
      context.call("onnx_finish", job, 0, 0);
      throw new TypeError("runSync: a shape or a branch of this model depends on a value on the device: await run instead, " +
        "or if that value is an input, give it as host data");
    }
    return this.#finish(job);
  }

  #start(inputs: Inputs, { weights = {} }: RunOptions): number {
    const { context, handle } = this;
    const given = [...Object.entries(inputs), ...Object.entries(weights)];
    return withInputs(context, this.inputs, given, (structs) => context.call("onnx_start", handle, structs, given.length));
  }

  #finish(job: number): Record<string, Tensor> {
    const { context, outputs } = this;
    const results = adoptAll(context, outputs.length, (out) => context.call("onnx_finish", job, out, outputs.length));
    return Object.fromEntries(outputs.map(({ name }, i) => [name, results[i]]));
  }
}

const BY_NAME = kind("an object of values by name", RECORD.test);
const RUN = { inputs: BY_NAME, "options?": fields({ weights: BY_NAME }) };

checkMethods(Model, { run: RUN, runSync: RUN });
