// Prints a Markdown table of tenweft's speed beside its peers', under Node and Dawn.
//
//     make js && cd bench/web && npm ci && node compare.mjs [--quick] [--timeout SECONDS]
import { fork } from "node:child_process";
import { parseArgs } from "node:util";

import { listWorks } from "./works.mjs";

const LIBRARIES = { tenweft: "tenweft", tfjs: "TF.js", onnx: "ONNX Runtime Web", jax: "jax-js" };

const options = { quick: { type: "boolean" }, timeout: { type: "string", default: "120" } };
const { quick, timeout } = parseArgs({ options }).values;
const works = listWorks(quick);

/** Each library gets a process, so that none inherits another's memory or crash. */
function measure(library) {
  const child = fork(new URL("measure.mjs", import.meta.url), [library, JSON.stringify(works)], {
    stdio: ["ignore", 2, 2, "ipc"],
    // While V8 optimises ONNX Runtime's WASM, its runs stall for minutes.
    execArgv: library === "onnx" ? ["--liftoff-only"] : [],
    timeout: 1000 * Number(timeout),
    killSignal: "SIGKILL",
  });
  return new Promise((resolve) => {
    const outcomes = [];
    child.on("message", (outcome) => {
      console.error(`${library}, ${works[outcomes.length].name}: ${outcome.error ?? `${outcome.ms} ms`}`);
      // A normal exit waits while V8 optimises ONNX Runtime's WASM.
      if (outcomes.push(outcome) === works.length) child.kill("SIGKILL");
    });
    child.on("close", (code, signal) => {
      resolve(works.map((_, i) => outcomes[i] ?? { error: `ended with ${signal ?? code}` }));
    });
  });
}

function printRow(cells) {
  console.log(`| ${cells.join(" | ")} |`);
}

function ratio([ours, ...peers]) {
  const times = peers.filter((peer) => !peer.error).map((peer) => peer.ms);
  return ours.error || times.length === 0 ? "none" : (Math.min(...times) / ours.ms).toFixed(2);
}

const columns = [];
for (const library of Object.keys(LIBRARIES)) columns.push(await measure(library));

const header = ["Work", ...Object.values(LIBRARIES), "Ratio to the fastest peer", "Target"];
printRow(header);
printRow(header.map((_, column) => (column ? "---:" : "---")));
for (const [row, work] of works.entries()) {
  const outcomes = columns.map((column) => column[row]);
  const times = outcomes.map(({ error, ms }) => (error ? `failed: ${error}` : `${ms.toFixed(3)} ms`));
  printRow([work.name, ...times, ratio(outcomes), quick ? "none" : work.target]);
}
const adapters = new Set(columns.flat().flatMap(({ adapter }) => adapter ?? []));
console.log(`\nWarm medians on ${[...adapters].join(" and ")}, Node ${process.version}.`);
process.exitCode = Number(columns.flat().some(({ error }) => error));
