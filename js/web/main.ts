// Starts the page, or says why it cannot start and what to do.
import { find, setText } from "./ui/dom.js";
import { messageOf } from "./ui/format.js";

const WASM = "tenweft.wasm";
const MAGIC = "\0asm";
const RECONNECT = "Check your connection and that the server still runs, then reload.";
const USE_CPU = "Reload, or run on the CPU.";
const REBUILD = "If you host this page, publish all of js/web/dist from one run of make web. Then reload.";

class StartError extends Error {
  constructor(cause: string, readonly advice: string) {
    super(cause);
  }
}

function fail(cause: string, advice: string): never {
  throw new StartError(cause, advice);
}

/** The library could fetch it, but only the page knows what to advise. */
async function downloadModule(): Promise<ArrayBuffer> {
  const response = await fetch(WASM).catch(() => fail(`${WASM} could not be downloaded.`, RECONNECT));
  if (!response.ok) fail(`The server answered ${response.status} for ${WASM}.`, REBUILD);
  const bytes = await response.arrayBuffer().catch(() => fail(`The download of ${WASM} was cut short.`, RECONNECT));
  if (new TextDecoder().decode(bytes.slice(0, MAGIC.length)) !== MAGIC) fail(`The server sent something else in place of ${WASM}.`, REBUILD);
  return bytes;
}

function adviceFor(error: unknown): string {
  if (error instanceof StartError) return error.advice;
  if (error instanceof WebAssembly.CompileError)
    return `${WASM} is damaged, or this browser refuses it. Reload, or try a current browser, which has WebAssembly SIMD.`;
  if (error instanceof WebAssembly.LinkError) return `${WASM} and the scripts are of different versions. ${REBUILD}`;
  return USE_CPU;
}

function showFailure(title: string, cause: string, advice: string): void {
  setText("#status", title);
  setText("#cause", cause);
  setText("#advice", advice);
  find("#use-cpu").hidden = advice !== USE_CPU;
  find("#failure").hidden = false;
  find("#limits").hidden = true;
  find("main").inert = true;
}

try {
  if (!("WebAssembly" in globalThis)) fail("This browser has WebAssembly turned off.", "Allow it for this page, or try another browser.");
  const [wasm, { start }] = await Promise.all([
    downloadModule(),
    import("./app.js").catch((error) => fail(`A script did not load: ${messageOf(error)}`, RECONNECT)),
  ]);
  const { device } = await start(wasm);
  void device?.lost.then(({ message }) => showFailure("The GPU was lost", message, USE_CPU));
} catch (error) {
  showFailure("Could not start", messageOf(error), adviceFor(error));
}
