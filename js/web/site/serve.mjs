// Builds the page in web/dist, which any static host can serve, and serves it on localhost.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";

import { buildSite } from "./build.mjs";

const TYPES = {
  ".html": "text/html; charset=utf-8",
  ".css": "text/css",
  ".js": "text/javascript",
  ".txt": "text/plain; charset=utf-8",
  ".wasm": "application/wasm",
  ".png": "image/png",
  ".svg": "image/svg+xml",
  ".webp": "image/webp",
};

/** Answers a request from `files`, a map from paths to contents. */
export function respond(files, request, response) {
  const name = request.url.split("?")[0].slice(1) || "index.html";
  const body = files.get(name);
  if (body === undefined) return response.writeHead(404).end("Not found");
  const type = TYPES[extname(name)] ?? "application/octet-stream";
  response.writeHead(200, { "Content-Type": type, "Content-Length": Buffer.byteLength(body) }).end(body);
}

function save(files, folder) {
  rmSync(folder, { recursive: true, force: true });
  for (const [path, content] of files) {
    const file = new URL(path, folder);
    mkdirSync(new URL(".", file), { recursive: true });
    writeFileSync(file, content);
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const files = await buildSite(process.env.HF_ENDPOINT || "https://huggingface.co");
  save(files, new URL("../dist/", import.meta.url));
  const server = createServer((request, response) => respond(files, request, response));
  server.on("error", ({ message }) => {
    console.error(`Cannot serve the page: ${message}. Set PORT for another port.`);
    process.exitCode = 1;
  });
  server.listen(Number(process.env.PORT ?? 8000), "127.0.0.1", () => console.log(`The page is at http://localhost:${server.address().port}/`));
}
