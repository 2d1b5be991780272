// Times one library on each piece of work, and sends the outcomes to compare.mjs.
//
// A module in libraries/ exports `prepare(work, inputs)`, which uploads the inputs and gives
// `run()`, to submit the work once, and `read()`, to fetch the latest result. One that holds work
// back to share a submit also gives `finish()`, to wait for it all.
import { installDawn } from "./dawn.mjs";
import { check, makeInputs } from "./works.mjs";

const SAMPLES = 7;
const BATCH_MS = 60;

async function timeBatch(job, device, calls) {
  const start = performance.now();
  for (let i = 0; i < calls; i++) await job.run();
  await job.finish?.();
  await device.queue.onSubmittedWorkDone();
  return (performance.now() - start) / calls;
}

/** Batches grow until the one wait at the end counts for little, which also warms the device. */
async function warmMedian(job, device) {
  let calls = 1;
  await timeBatch(job, device, calls);
  const isLong = async () => (await timeBatch(job, device, calls)) * calls >= BATCH_MS;
  // One long batch may only be a pause, as for a compile.
  while (!(await isLong()) || !(await isLong())) calls *= 2;
  const times = [];
  for (let i = 0; i < SAMPLES; i++) times.push(await timeBatch(job, device, calls));
  return times.sort((x, y) => x - y)[SAMPLES >> 1];
}

async function measure(prepare, opened, work) {
  const inputs = makeInputs(work);
  const job = await prepare(work, inputs);
  await job.run();
  check(work, inputs, await job.read());
  if (!opened.device) throw new Error("it did not use WebGPU");
  const ms = await warmMedian(job, opened.device);
  check(work, inputs, await job.read());
  return { ms, adapter: opened.adapter };
}

const opened = installDawn();
const { prepare } = await import(`./libraries/${process.argv[2]}.mjs`);
for (const work of JSON.parse(process.argv[3])) {
  const outcome = await measure(prepare, opened, work).catch((error) => ({ error: String(error?.message ?? error) }));
  await new Promise((resolve) => process.send(outcome, resolve));
}
