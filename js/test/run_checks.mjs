// Makes tests of the checks in checks/, each of which runs in a browser on a context of its own.
import { after, test } from "node:test";
import { BROWSER, openPage, PACKAGE } from "./harness.mjs";

export async function runInPage([name, { compatibility, ...options }]) {
  const tw = await import("/dist/index.js");
  const names = ["algebra", "api", "arguments", "arrays", "attention", "blocks", "buffers", "failures", "layers", "llm", "onnx", "pitfalls", "pixels", "tasks", "training", "transcriber", "transforms", "turns"];
  const files = await Promise.all(names.map((file) => import(`/test/checks/${file}.mjs`)));
  const groups = Object.assign({}, ...files);
  if (compatibility) options.gpu = (await import("/test/compatibility_level.mjs")).gpu;
  const context = await tw.init(options);
  try {
    await Object.assign({}, ...Object.values(groups))[name](options);
  } finally {
    context.close();
  }
}

/** Takes the checks for the CPU back end, for WebGPU, for each of its presets, and more for its compatibility level. */
export async function runChecks({ cpu, gpu, presets = {}, compatibility = {}, browser = BROWSER }) {
  const { page, close } = await openPage(PACKAGE, browser);
  after(close);
  const runs = [
    ["cpu", { device: "cpu" }, cpu],
    ["gpu", { device: "gpu" }, gpu],
    ...["portable", "mobile", "desktop"].map((preset) => [preset, { device: "gpu", preset }, presets]),
    // Early versions of that level have 4 storage buffers.
    ["compatibility level", { device: "gpu", compatibility: true, limits: { maxStorageBuffers: 4 } }, { ...presets, ...compatibility }],
  ];
  for (const [label, options, checks] of runs) {
    for (const name of Object.keys(checks)) {
      test(`${browser}, ${label}: ${name}`, { timeout: 120_000 }, () => page.evaluate(runInPage, [name, options]));
    }
  }
}
