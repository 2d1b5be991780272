// Runs the checks in Chromium, on WebGPU and on the CPU back end.
import { after, test } from "node:test";
import { anywhere, gpuOnly } from "./checks/api.mjs";
import { attention } from "./checks/attention.mjs";
import { blocks } from "./checks/blocks.mjs";
import { failures } from "./checks/failures.mjs";
import { large, small } from "./checks/pitfalls.mjs";
import { openPage } from "./harness.mjs";

const { page, close } = await openPage();
after(close);

async function runInPage([name, options]) {
  const tw = await import("/dist/index.js");
  const files = await Promise.all(["api", "attention", "blocks", "failures", "pitfalls"].map((file) => import(`/test/checks/${file}.mjs`)));
  const groups = Object.assign({}, ...files);
  const context = await tw.init(options);
  try {
    await Object.assign({}, ...Object.values(groups))[name](options);
  } finally {
    context.close();
  }
}

const RUNS = [
  ["cpu", { device: "cpu" }, { ...anywhere, ...attention, ...blocks, ...small, ...large }],
  ["gpu", { device: "gpu" }, { ...anywhere, ...gpuOnly, ...attention, ...blocks, ...failures, ...small, ...large }],
  ...["portable", "mobile", "desktop"].map((preset) => [preset, { device: "gpu", preset }, { ...attention, ...small }]),
];

for (const [label, options, checks] of RUNS) {
  for (const name of Object.keys(checks)) {
    test(`${label}: ${name}`, { timeout: 120_000 }, () => page.evaluate(runInPage, [name, options]));
  }
}
