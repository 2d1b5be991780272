// Runs in the page: has the tuner go through a kernel's variants, and checks what each one writes.
import { outcome, requestDevice, start } from "./driver_fixture.mjs";

let shared;

/** One device that builds each shader once, as the presets have most in common. */
export async function sharedDevice() {
  if (shared) return shared;
  shared = await requestDevice([]);
  const [createModule, createPipeline] = [shared.createShaderModule, shared.createComputePipelineAsync];
  const pipelines = new Map();
  shared.createShaderModule = ({ code }) => Object.assign(createModule.call(shared, { code }), { code });
  shared.createComputePipelineAsync = (descriptor) => {
    const { code } = descriptor.compute.module;
    if (!pipelines.has(code)) pipelines.set(code, createPipeline.call(shared, { ...descriptor, label: `${pipelines.size}` }));
    return pipelines.get(code);
  };
  return shared;
}

/** Has `hear` told of the calls of a method, until the result is called. */
function spy(object, name, hear) {
  const method = object[name];
  object[name] = function (...args) {
    return hear(() => method.apply(this, args), ...args);
  };
  return () => (object[name] = method);
}

/** Wipes the output, runs `submit`, and gives what the output then holds. */
async function capture(device, submit, { buffer, offset, size }) {
  const staging = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  device.queue.writeBuffer(buffer, offset, new Float32Array(size / 4).fill(NaN));
  submit();
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, offset, staging, 0, size);
  GPUQueue.prototype.submit.call(device.queue, [encoder.finish()]);
  await staging.mapAsync(GPUMapMode.READ);
  return new Float32Array(staging.getMappedRange());
}

/** The output of each distinct run of kernels that is submitted during `action`. */
async function outputsDuring(device, action) {
  const outputs = new Map();
  const pass = GPUComputePassEncoder.prototype;
  let run = "", output;
  const undo = [
    spy(device, "createBindGroupLayout", (call, { entries }) =>
      Object.assign(call(), { written: entries.findIndex(({ buffer }) => buffer.type === "storage") })),
    spy(device, "createBindGroup", (call, { layout, entries }) => Object.assign(call(), { output: entries[layout.written].resource })),
    spy(pass, "setPipeline", (call, { label }) => ((run += ` ${label}:`), call())),
    spy(pass, "setBindGroup", (call, _, group) => (({ output } = group), call())),
    spy(pass, "dispatchWorkgroups", (call, ...groups) => ((run += groups), call())),
    spy(device.queue, "submit", (call) => {
      if (run && !outputs.has(run)) outputs.set(run, capture(device, call, output));
      else call();
      run = "";
    }),
  ];
  // With a clock this fast, the tuner runs each variant as few times as it can.
  let now = 0;
  undo.push(spy(performance, "now", () => (now += 200)));
  await action().finally(() => undo.forEach((restore) => restore()));
  return Promise.all(outputs.values());
}

/** For each variant, the largest difference from the default one, as a share of its largest element. */
export async function variantErrors(preset, family, rows) {
  const device = await sharedDevice();
  let count;
  const [want, ...others] = await outputsDuring(device, async () => {
    const f = await start(preset, device);
    const [tensor] = f.families(rows)[family];
    count = Number(f.c.tnw_numel(tensor));
    // A winner may bring in a second kernel, with other outputs, so this stops after the first.
    const stop = f.core.callback(() => 0, "iiiii");
    const end = await outcome(f.core.awaitFuture(f.c.tnw_tune_async(f.pointers(tensor), 1, stop, 0)));
    if (!end.includes("interrupted")) throw new Error(end);
  });
  const largest = (values) => Math.max(...values.subarray(0, count).map(Math.abs));
  return others.map((got) => largest(got.map((value, i) => value - want[i])) / largest(want));
}
