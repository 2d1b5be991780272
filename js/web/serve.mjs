// Builds the page in web/dist, which any static host can serve, and serves it on localhost.
import { build } from "esbuild";
import { copyFile, readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, extname } from "node:path";
import { fileURLToPath } from "node:url";

const COPIED = [
  "index.html",
  "style.css",
  "../dist/index.js",
  "../dist/tenweft.wasm",
  "../../examples/data/digits.npy",
];
const FILES = new Set(["main.js", ...COPIED.map((path) => basename(path))]);
const TYPES = {
  ".html": "text/html",
  ".css": "text/css",
  ".js": "text/javascript",
  ".wasm": "application/wasm",
  ".npy": "application/octet-stream",
};

const local = (path) => fileURLToPath(new URL(path, import.meta.url));

/** The page loads the package as built, as a user's page would. */
const builtPackage = {
  name: "built-package",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^tenweft$/ }, () => ({ path: "./index.js", external: true })),
};

async function buildPage() {
  await build({
    entryPoints: [local("main.ts")],
    outfile: local("dist/main.js"),
    bundle: true,
    format: "esm",
    target: "es2022",
    plugins: [builtPackage],
  });
  for (const path of COPIED) await copyFile(local(path), local(`dist/${basename(path)}`));
}

async function respond(request, response) {
  const name = request.url.split("?")[0].slice(1) || "index.html";
  const body = FILES.has(name) && (await readFile(local(`dist/${name}`)).catch(() => null));
  if (body) response.writeHead(200, { "Content-Type": TYPES[extname(name)], "Content-Length": body.length }).end(body);
  else response.writeHead(404).end("Not found");
}

/** Port 0 takes any that is free. */
export async function servePage(port) {
  await buildPage();
  const server = createServer(respond);
  await new Promise((resolve, reject) => server.on("error", reject).listen(port, "127.0.0.1", resolve));
  return { server, url: `http://localhost:${server.address().port}/` };
}

if (process.argv[1] === local("serve.mjs")) {
  const { url } = await servePage(Number(process.env.PORT ?? 8000));
  console.log(`The page is at ${url} (set PORT for another port)`);
}
