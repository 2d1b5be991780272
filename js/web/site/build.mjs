// Builds the page's files in memory.
import { build } from "esbuild";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

import { manualFiles } from "./manual.mjs";

const PACKAGE = ["../dist/index.js", "../dist/tenweft.wasm"];
const DATA = ["../../examples/data/digits.npy", "../../examples/data/digits.onnx"];

const local = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const kilobytes = (...parts) => Math.round(parts.reduce((sum, { length }) => sum + length, 0) / 1000);

/** The page loads the package as built, as a user's page would. */
const builtPackage = {
  name: "built-package",
  setup: (bundler) => bundler.onResolve({ filter: /^tenweft$/ }, () => ({ path: "./index.js", external: true })),
};

/** Split, so that main.js can report a script that does not load. */
async function bundle(hub) {
  const { outputFiles } = await build({
    entryPoints: ["main.ts", "style/page.css", "style/manual.css"].map(local),
    entryNames: "[name]",
    outdir: local("dist"),
    write: false,
    bundle: true,
    splitting: true,
    format: "esm",
    target: "es2022",
    define: { HUB: JSON.stringify(hub.replace(/\/+$/, "")) },
    plugins: [builtPackage],
  });
  return outputFiles.map(({ path, contents }) => [basename(path), contents]);
}

/** Gives each file's content by its path. `hub` is the address from which models download. */
export async function buildSite(hub) {
  const copied = new Map([...PACKAGE, ...DATA].map((path) => [basename(path), readFileSync(local(path))]));
  const sizes = {
    size: kilobytes(...PACKAGE.map((path) => gzipSync(copied.get(basename(path)), { level: 9 }))),
    sample: kilobytes(copied.get("digits.onnx")),
  };
  const page = readFileSync(local("index.html"), "utf8").replace(/{{(\w+)}}/g, (_, name) => sizes[name]);
  return new Map([["index.html", page], ...copied, ...(await bundle(hub)), ...manualFiles()]);
}
