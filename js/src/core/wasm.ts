/** Making WebAssembly modules: the library's, and tiny ones that give a function a C type. */
import { openLocal, readWhole } from "../files/local.js";

async function download(address: string | URL): Promise<BufferSource> {
  const file = await openLocal(address);
  if (file) return readWhole(file);
  const response = await fetch(address);
  if (!response.ok) throw new Error(`cannot load ${address}: ${response.status}`);
  return response.arrayBuffer();
}

export async function compile(wasm: string | URL | BufferSource): Promise<WebAssembly.Module> {
  return WebAssembly.compile(typeof wasm === "string" || wasm instanceof URL ? await download(wasm) : wasm);
}

/** The clock, numbers, a call for the CPU's work, and the little of WASI that the C library links, which finds no files. */
export function hostImports(readString: (pointer: number) => string, wake: () => void): WebAssembly.Imports {
  const BAD_DESCRIPTOR = 8;
  const noFile = () => BAD_DESCRIPTOR;
  return {
    host: { now: () => performance.now() / 1000, parse: (text: number) => Number(readString(text)), wake },
    Math: Math as unknown as WebAssembly.ModuleImports,
    wasi_snapshot_preview1: { fd_close: noFile, fd_seek: noFile, fd_write: noFile },
  };
}

const adapters = new Map<string, WebAssembly.Module>();

/** A module that imports a function as "f"."f" and exports it as "f". */
function adapterFor(signature: string): WebAssembly.Module {
  const sized = (bytes: number[]) => [bytes.length, ...bytes];
  const types = (letters: string) =>
    sized(Array.from(letters, (letter) => 0x7f - "ijfd".indexOf(letter)));
  const result = types(signature.charAt(0).replace("v", ""));
  const name = sized([0x66]);
  const bytes = [
    [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    [1, ...sized([1, 0x60, ...types(signature.slice(1)), ...result])],
    [2, ...sized([1, ...name, ...name, 0, 0])],
    [7, ...sized([1, ...name, 0, 0])],
  ];
  return new WebAssembly.Module(new Uint8Array(bytes.flat()));
}

/** Wraps `f` as a WebAssembly function, since a function table takes no other kind. */
export function wrapFunction(f: (...args: never[]) => unknown, signature: string): unknown {
  const module = adapters.get(signature) ?? adapterFor(signature);
  adapters.set(signature, module);
  return new WebAssembly.Instance(module, { f: { f } }).exports["f"];
}
