/** The commands of one submit. They are encoded only once their pipelines have compiled. */
import type { Pipeline } from "./driver_pipeline.js";

export interface Bindings {
  descriptor: GPUBindGroupDescriptor;
  /** Made at its first use, inside that submit's error scopes. */
  group?: GPUBindGroup;
}

export interface Dispatch {
  pipeline: Pipeline;
  bindings: Bindings;
  offset: number;
  groups: [number, number, number];
}

export interface Stamps {
  querySet: GPUQuerySet;
  next: number;
}

type Command = (encoder: GPUCommandEncoder) => void;

export class Batch {
  readonly pipelines = new Set<Pipeline>();
  /** Released while these commands may still use them. */
  readonly garbage: { destroy(): unknown }[] = [];
  readonly #commands: Command[] = [];
  #pass: Dispatch[] | undefined;

  constructor(readonly device: GPUDevice) {}

  get empty(): boolean {
    return !this.#commands.length;
  }

  add(command: Command): void {
    this.endPass();
    this.#commands.push(command);
  }

  endPass(): void {
    this.#pass = undefined;
  }

  dispatch(dispatch: Dispatch, stamps: Stamps | undefined): void {
    this.pipelines.add(dispatch.pipeline);
    this.#pass ??= this.#beginPass(stamps);
    this.#pass.push(dispatch);
  }

  #beginPass(stamps: Stamps | undefined): Dispatch[] {
    const dispatches: Dispatch[] = [];
    const descriptor: GPUComputePassDescriptor = {};
    if (stamps && (stamps.next += 2) <= stamps.querySet.count)
      descriptor.timestampWrites = {
        querySet: stamps.querySet,
        beginningOfPassWriteIndex: stamps.next - 2,
        endOfPassWriteIndex: stamps.next - 1,
      };
    this.add((encoder) => {
      const pass = encoder.beginComputePass(descriptor);
      for (const dispatch of dispatches) this.#encode(pass, dispatch);
      pass.end();
    });
    return dispatches;
  }

  #encode(pass: GPUComputePassEncoder, dispatch: Dispatch): void {
    const { pipeline, bindings, offset, groups } = dispatch;
    if (!pipeline.handle) throw pipeline.error ?? new Error("not compiled");
    bindings.group ??= this.device.createBindGroup(bindings.descriptor);
    pass.setPipeline(pipeline.handle);
    pass.setBindGroup(0, bindings.group, pipeline.hasParams ? [offset] : []);
    pass.dispatchWorkgroups(...groups);
  }

  submit(): void {
    const encoder = this.device.createCommandEncoder();
    for (const command of this.#commands) command(encoder);
    this.device.queue.submit([encoder.finish()]);
  }
}
