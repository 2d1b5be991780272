// Files on disk, which Node cannot fetch.

interface Stats {
  size: number;
  mtimeMs: number;
  isFile(): boolean;
  isDirectory(): boolean;
}

interface FileHandle {
  stat(): Promise<Stats>;
  read(into: Uint8Array): Promise<{ bytesRead: number }>;
  readFile(): Promise<Uint8Array<ArrayBuffer>>;
  close(): Promise<void>;
}

interface Builtins {
  "node:fs/promises": { open(path: string | URL): Promise<FileHandle>; realpath(path: string): Promise<string>; stat(path: string): Promise<Stats> };
  "node:path": { sep: string; basename(path: string): string; dirname(path: string): string; join(...parts: string[]): string };
  "node:url": { fileURLToPath(url: URL): string };
}

interface Host {
  process?: { getBuiltinModule?(name: string): unknown };
  location?: unknown;
}

const PIECE = 4 << 20;

/** For where `localPath` gives a path. An import of node:fs would trouble bundlers. */
export const builtin = <Name extends keyof Builtins>(name: Name) => (globalThis as Host).process?.getBuiltinModule?.(name) as Builtins[Name];

/** Undefined if `address` is for `fetch`. Without a page to be relative to, a string is a path. */
export function localPath(address: string | URL): string | URL | undefined {
  const { process, location } = globalThis as Host;
  if (!process?.getBuiltinModule) return undefined;
  const text = String(address);
  const isPath = typeof address === "string" && !location && !/^(\w\w+:\/\/|data:|blob:)/i.test(text);
  return /^file:/i.test(text) ? new URL(text) : isPath ? text : undefined;
}

/** Undefined if `address` is for `fetch`. */
export async function openLocal(address: string | URL): Promise<FileHandle | undefined> {
  const path = localPath(address);
  return path === undefined ? undefined : builtin("node:fs/promises").open(path);
}

/** Closes the file. */
export const readWhole = (file: FileHandle) => file.readFile().finally(() => file.close());

/** Fails if the file changes from `before`. Cancel it to close the file, unless it has failed. */
export function streamOf(file: FileHandle, before: Stats): ReadableStream<Uint8Array> {
  async function read(): Promise<Uint8Array> {
    const piece = new Uint8Array(Math.min(PIECE, before.size));
    const { bytesRead } = await file.read(piece);
    const { size, mtimeMs } = await file.stat();
    if (!bytesRead || size !== before.size || mtimeMs !== before.mtimeMs) throw new Error("the file changed while it was read");
    return piece.subarray(0, bytesRead);
  }
  return new ReadableStream({
    pull: (stream) => read().then((piece) => stream.enqueue(piece), (error) => file.close().finally(() => stream.error(error))),
    cancel: () => file.close(),
  }, { highWaterMark: 0 });
}
