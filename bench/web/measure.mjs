// Times one library on one piece of work, and sends the outcome to compare.mjs.
//
// A module in libraries/ exports `prepare(work, inputs)`, which uploads the inputs and gives
// `run()`, to submit the work once, and `read()`, to fetch the latest result. One that holds work
// back to share a submit also gives `finish()`, to wait for it all.
import { installDawn } from "./dawn.mjs";
import { check, makeInputs } from "./works.mjs";

const WARM_UPS = 3;
const SAMPLES = 9;
const BATCH_MS = 20;

async function timeBatch(job, device, calls) {
  const start = performance.now();
  for (let i = 0; i < calls; i++) await job.run();
  await job.finish?.();
  await device.queue.onSubmittedWorkDone();
  return (performance.now() - start) / calls;
}

/** Calls are batched so that the one wait at the end does not count for much. */
async function warmMedian(job, device) {
  let once = 0;
  for (let i = 0; i < WARM_UPS; i++) once = await timeBatch(job, device, 1);
  const calls = Math.min(Math.ceil(BATCH_MS / once), 20);
  const times = [];
  for (let i = 0; i < SAMPLES; i++) times.push(await timeBatch(job, device, calls));
  return times.sort((x, y) => x - y)[SAMPLES >> 1];
}

async function measure(library, work) {
  const opened = installDawn();
  const { prepare } = await import(`./libraries/${library}.mjs`);
  const inputs = makeInputs(work);
  const job = await prepare(work, inputs);
  await job.run();
  check(work, inputs, await job.read());
  if (!opened.device) throw new Error("it did not use WebGPU");
  const ms = await warmMedian(job, opened.device);
  check(work, inputs, await job.read());
  return { ms, adapter: opened.adapter };
}

const outcome = await measure(process.argv[2], JSON.parse(process.argv[3])).catch((error) => ({
  error: String(error?.message ?? error),
}));
process.send(outcome);
