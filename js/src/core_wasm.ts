/** Making WebAssembly modules: the library's, and tiny ones that give a function a C type. */
import { openLocal, readWhole } from "./local_file.js";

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

/** As `short_name` in scripts/pack_wasm.py. */
function shortName(name: string): string {
  let value = 0;
  for (const letter of name) value = (value * 131 + letter.charCodeAt(0)) % (1 << 21);
  return String.fromCharCode(value & 127, (value >> 7) & 127, value >> 14);
}

/** The exports by their names in C. Each is looked up once, and is a plain property from then on. */
export function namedExports({ exports }: WebAssembly.Instance): WebAssembly.Exports {
  const get = (_: object, name: string | symbol, own: WebAssembly.Exports) =>
    (typeof name === "string" ? (own[name] = exports[shortName(name)]) : undefined);
  return Object.create(new Proxy({}, { get })) as WebAssembly.Exports;
}

/** What src/base takes from JavaScript in place of a C library. */
export function hostImports(memory: () => Uint8Array): WebAssembly.ModuleImports {
  return {
    now: () => performance.now() / 1000,
    log: Math.log,
    log2: Math.log2,
    format(out: number, room: number, value: number, fixed: number, precision: number) {
      const text = fixed ? value.toFixed(precision) : String(Number(value.toPrecision(precision || 1)));
      return new TextEncoder().encodeInto(text, memory().subarray(out, out + room)).written;
    },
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

/** A table takes only WebAssembly's own functions. */
export function wrapFunction(f: (...args: never[]) => unknown, signature: string): unknown {
  const module = adapters.get(signature) ?? adapterFor(signature);
  adapters.set(signature, module);
  return new WebAssembly.Instance(module, { f: { f } }).exports["f"];
}
