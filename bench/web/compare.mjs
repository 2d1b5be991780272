// Prints a Markdown table of tenweft's speed beside its peers', under Node and Dawn.
//
//     make js && cd bench/web && npm ci && node compare.mjs [--quick]
import { fork } from "node:child_process";
import { parseArgs } from "node:util";

import { listWorks } from "./works.mjs";

const LIBRARIES = { tenweft: "tenweft", tfjs: "TF.js", onnx: "ONNX Runtime Web", jax: "jax-js" };
const TIMEOUT_MS = 90_000;

const { quick } = parseArgs({ options: { quick: { type: "boolean" } } }).values;

/** Each measurement gets a process, so that none inherits another's memory or crash. */
function measure(library, work) {
  const child = fork(new URL("measure.mjs", import.meta.url), [library, JSON.stringify(work)], {
    stdio: ["ignore", 2, 2, "ipc"],
    execArgv: quick ? ["--liftoff-only"] : [], // optimising ONNX Runtime's WASM swamps a small CPU
    timeout: TIMEOUT_MS,
    killSignal: "SIGKILL",
  });
  return new Promise((resolve) => {
    let outcome;
    child.on("message", (message) => {
      outcome = message;
      child.kill("SIGKILL"); // a normal exit waits while V8 optimises ONNX Runtime's WASM
    });
    child.on("close", (code, signal) => resolve(outcome ?? { error: `ended with ${signal ?? code}` }));
  });
}

function printRow(cells) {
  console.log(`| ${cells.join(" | ")} |`);
}

function ratio([ours, ...peers]) {
  const times = peers.filter((peer) => !peer.error).map((peer) => peer.ms);
  return ours.error || times.length === 0 ? "none" : (Math.min(...times) / ours.ms).toFixed(2);
}

const header = ["Work", ...Object.values(LIBRARIES), "Ratio to the fastest peer", "Target"];
const adapters = new Set();
printRow(header);
printRow(header.map((_, column) => (column ? "---:" : "---")));
for (const work of listWorks(quick)) {
  const outcomes = [];
  for (const library of Object.keys(LIBRARIES)) {
    const outcome = await measure(library, work);
    outcomes.push(outcome);
    if (outcome.error) {
      console.error(`${library} failed at ${work.name}: ${outcome.error}`);
      process.exitCode = 1;
    } else adapters.add(outcome.adapter);
  }
  const times = outcomes.map(({ error, ms }) => (error ? "failed" : `${ms.toFixed(3)} ms`));
  printRow([work.name, ...times, ratio(outcomes), quick ? "none" : work.target]);
}
console.log(`\nWarm medians on ${[...adapters].join(" and ")}, Node ${process.version}.`);
