/**
 * The commands of one submit. One bad command would spoil them all, so they are encoded only once
 * the device has validated their pipelines, memory and bindings. Those that cannot run are dropped.
 */
import { trackValidation, errorOf, type Contents, type Validation } from "./buffer.js";
import { CoreError, VALUE } from "../core/error.js";
import { WRITE, type Pipeline } from "./pipeline.js";

export interface Bindings extends Validation {
  windows: { handle: number; offset: number; size: number }[];
  /** Made at its first use, inside that submit's error scopes. */
  group?: GPUBindGroup;
}

export interface Dispatch {
  pipeline: Pipeline;
  bindings: Bindings;
  contents: Contents[];
  offset: number;
  groups: [number, number, number];
}

export interface Stamps {
  querySet: GPUQuerySet;
  next: number;
}

type Command = (encoder: GPUCommandEncoder) => void;

const MOST_RECENT_GROUPS = 256;

export class Batch {
  /** The validations that must finish before it is encoded. */
  readonly waits = new Set<Promise<unknown>>();
  /** Why a command was dropped, if one was. */
  dropped: CoreError | undefined;
  /** Released while these commands may still use them. */
  readonly garbage: { destroy(): unknown }[] = [];
  /** The caller's buffers that it reads, and how far. */
  readonly borrowed = new Map<Contents, number>();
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

  #await({ pending }: Validation): void {
    if (pending) this.waits.add(pending);
  }

  /** Runs `command`, which writes `target`, unless the target or a source has an error. */
  transfer(sources: Contents[], target: Contents, command: Command): void {
    const all = [...sources, target];
    for (const { allocation } of all) this.#await(allocation);
    this.add((encoder) => {
      target.error = all.map(errorOf).find(Boolean);
      if (!target.error) command(encoder);
    });
  }

  dispatch(dispatch: Dispatch, stamps: Stamps | undefined): void {
    const { pipeline, bindings, contents } = dispatch;
    const unchecked = pipeline.validSizes?.some((size, i) => size > (bindings.windows[i]?.size ?? 0));
    if (unchecked && !bindings.pending) void trackValidation(bindings, this.#dryRun(dispatch));
    this.#await(pipeline);
    this.#await(bindings);
    for (const { allocation } of contents) this.#await(allocation);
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
      for (const dispatch of dispatches) if (this.#canRun(dispatch)) this.#encode(pass, dispatch);
      pass.end();
    });
    return dispatches;
  }

  /** Encodes a user's kernel without submitting it, to learn whether its bindings are big enough. */
  async #dryRun(dispatch: Dispatch): Promise<CoreError | undefined> {
    const { pipeline, bindings, contents } = dispatch;
    const needs = [pipeline, ...contents.map((c) => c.allocation)];
    await Promise.all(needs.map((need) => need.pending));
    if (needs.some((need) => need.error)) return;
    this.device.pushErrorScope("validation");
    const encoder = this.device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    this.#encode(pass, dispatch);
    pass.end();
    encoder.finish();
    const error = await this.device.popErrorScope().catch(() => null);
    const what = "kernel: a tensor, or the list of scalars, is smaller than its type in the shader";
    if (error) return new CoreError(VALUE, `${what}: ${error.message}`);
    pipeline.validSizes = bindings.windows.map(({ size }, i) => Math.min(size, pipeline.validSizes![i]));
  }

  /** A dispatch that cannot run passes the reason on to what it would have written. */
  #canRun({ pipeline, bindings, contents }: Dispatch): boolean {
    let error = pipeline.error ?? bindings.error;
    for (const each of contents) error ??= errorOf(each);
    if (!error) return true;
    for (const [i, each] of contents.entries()) if (pipeline.kinds[i] === WRITE) each.error = error;
    this.dropped = error;
    return false;
  }

  /** A bind group costs as much as several dispatches, and pooled buffers soon come round again. */
  #groupFor({ pipeline: { layout, recentGroups }, bindings: { windows }, contents }: Dispatch): GPUBindGroup {
    const key = windows.map(({ handle, offset, size }) => `${handle} ${offset} ${size}`).join();
    let group = recentGroups.get(key);
    if (group) return group;
    if (recentGroups.size >= MOST_RECENT_GROUPS) recentGroups.clear();
    const entries = windows.map(({ offset, size }, binding) => ({ binding, resource: { buffer: contents[binding].allocation.buffer, offset, size } }));
    recentGroups.set(key, (group = this.device.createBindGroup({ layout, entries })));
    return group;
  }

  #encode(pass: GPUComputePassEncoder, dispatch: Dispatch): void {
    const { pipeline, bindings, offset, groups } = dispatch;
    bindings.group ??= this.#groupFor(dispatch);
    pass.setPipeline(pipeline.handle!);
    pass.setBindGroup(0, bindings.group, pipeline.hasParams ? [offset] : []);
    pass.dispatchWorkgroups(...groups);
  }

  submit(): void {
    const encoder = this.device.createCommandEncoder();
    for (const command of this.#commands) command(encoder);
    this.device.queue.submit([encoder.finish()]);
  }
}
