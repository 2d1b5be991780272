// Where a model's files are: on a server, on the disk, in a list of the caller's, or on the Hugging Face hub.
import { BOOLEAN, either, fields, kind, listOf, show, SIGNAL, STRING, tagOf } from "../core/arguments.js";
import { isAbsent, type CacheOptions, type Downloads } from "../files/downloads.js";
import { builtin, localPath } from "../files/local.js";
import { besideUrl, cutShort, openSource, SOURCE, type FileSource, type Source } from "../files/source.js";
import { onHub, type HubOptions } from "./hub.js";

/**
 * A GGUF file, or any shard of a split one; the URL or path of a Hugging Face folder; a list of a folder's files, or of
 * shards; or a name on the hub, "owner/name" or "owner/name/file.gguf". An address that exists is never taken for such a name.
 */
export type ModelSource = FileSource | readonly Exclude<FileSource, Response>[] | FileList;

export interface FolderOptions extends CacheOptions {
  /** For a name on the hub. */
  hub?: HubOptions;
  signal?: AbortSignal;
}

const LISTED = kind("a file", (value) => SOURCE.test(value) && tagOf(value) !== "Response");
/** @internal */
export const MODEL_SOURCE = either(SOURCE, listOf("a list of URLs, paths, Blobs or bytes", LISTED, 1), kind("a FileList", (value) => tagOf(value) === "FileList"));
/** @internal */
export const FOLDER_OPTIONS = { hub: fields({ revision: STRING, accessToken: STRING, hubUrl: STRING }), signal: SIGNAL, cache: BOOLEAN };

/** Gives undefined for a file that is not there. */
type Find = (name: string) => Promise<FileSource | undefined>;

const NAMELESS = "model.gguf";
const SHARD_NUMBER = /-\d{5}(?=-of-\d{5}\.gguf$)/;
const HUB_NAME = /^(\w[\w.-]*\/\w[\w.-]*)(?<!\.gguf)(?:\/(.*\/)?([^/]+\.gguf))?$/;

/** @internal */
export class Folder {
  /** `gguf` names the file that was asked for, unless that is the folder itself. */
  constructor(readonly find: Find, readonly gguf?: string, readonly downloads?: Downloads) {}

  async open(name: string): Promise<Source | undefined> {
    const found = await this.find(name);
    if (found === undefined) return undefined;
    // Servers compress text, and a response from another origin then claims the compressed size.
    const isText = !this.gguf && !name.endsWith(".safetensors");
    const source = await openSource(found, this.downloads);
    return isText ? source.measured() : source;
  }

  async read(name: string): Promise<Uint8Array | undefined> {
    const source = await this.open(name);
    return source?.peek(source.size).finally(() => source.close());
  }
}

const single = (from: FileSource, name = NAMELESS) => new Folder(async (wanted) => (wanted === name ? from : undefined), name);

// ---- On the disk ----

async function kindAt(path: string): Promise<"file" | "folder" | undefined> {
  try {
    return (await builtin("node:fs/promises").stat(path)).isDirectory() ? "folder" : "file";
  } catch (error) {
    if ((error as { code?: string }).code === "ENOENT") return undefined;
    throw error;
  }
}

async function onDisk(address: string | URL): Promise<Folder | undefined> {
  const { basename, dirname, join } = builtin("node:path");
  const path = typeof address === "string" ? address : builtin("node:url").fileURLToPath(address);
  const within = (folder: string): Find => async (name) => (await kindAt(join(folder, name))) && join(folder, name);
  const found = await kindAt(path);
  return found && (found === "folder" ? new Folder(within(path)) : new Folder(within(dirname(path)), basename(path)));
}

// ---- On a server ----

async function fetchIfThere(url: URL, downloads: Downloads): Promise<Response | Blob | undefined> {
  const response = await downloads.fetch(url);
  if (response instanceof Blob || (response.ok && !isAbsent(response))) return response;
  await response.body?.cancel();
  if (isAbsent(response)) return undefined;
  throw new Error(`cannot fetch ${url}: status ${response.status}`);
}

/** The response that shows that a folder is there also serves the first request for its file. */
async function probed(find: (name: string) => Promise<Response | Blob | undefined>, probe: string, gguf?: string): Promise<Folder | undefined> {
  let first = await find(probe);
  if (!gguf && first instanceof Response) first = await first.blob().catch(cutShort); // Or, if nobody wants it, it is not cached.
  return first && new Folder(async (name) => {
    const kept = name === probe && first;
    if (kept) first = undefined;
    return kept || find(name);
  }, gguf);
}

async function onServer(address: string | URL, marker: string, downloads: Downloads): Promise<Folder | undefined> {
  const url = new URL(new Request(address).url);
  if (url.protocol === "data:" || !url.pathname.startsWith("/")) return single(url);
  const last = url.pathname.slice(url.pathname.lastIndexOf("/") + 1);
  if (!last.endsWith(".gguf")) {
    const inside = last ? new URL(`./${last}/${url.search}`, url) : url;
    const folder = await probed((name) => fetchIfThere(besideUrl(inside, name), downloads), marker);
    if (folder || !last) return folder;
  }
  // The names of shards follow from this one, and so are encoded already.
  return probed((name) => fetchIfThere(new URL(`./${name}${url.search}`, url), downloads), last, last);
}

// ---- In a list ----

function nameOf(file: FileSource): string | undefined {
  if (tagOf(file) === "File") return (file as File).name;
  if (typeof file !== "string" && !(file instanceof URL)) return undefined;
  const path = localPath(file);
  if (typeof path === "string") return builtin("node:path").basename(path);
  return /^(data|blob):/i.test(String(file)) ? undefined : String(file).replace(/[?#].*/, "").split("/").pop();
}

/** Shards with no names are taken in order. Of a chosen folder, the files of the folders in it are found only by their paths. */
function listed(given: FileSource[], marker: string): Folder {
  const inside = (file: FileSource) => ((file as Partial<File>).webkitRelativePath ?? "").replace(/^[^/]*\//, "");
  const own = given.filter((file) => !inside(file).includes("/"));
  const digits = (n: number) => String(n).padStart(5, "0");
  const numbered = (i: number) => (own.length === 1 ? NAMELESS : `model-${digits(i + 1)}-of-${digits(own.length)}.gguf`);
  const files = new Map(own.map((file, i) => [nameOf(file) ?? numbered(i), file]));
  if (files.size < own.length) throw new RangeError("two of the model's files have the same name");
  const find: Find = async (name) => files.get(name) ?? given.find((file) => inside(file) === name);
  if (files.has(marker)) return new Folder(find);
  const ggufs = [...files.keys()].filter((name) => name.endsWith(".gguf") || files.size === 1);
  if (new Set(ggufs.map((name) => name.replace(SHARD_NUMBER, ""))).size === 1) return new Folder(find, ggufs[0]);
  throw new RangeError(`the files must include ${marker}, or one model in GGUF, but they are ${show([...files.keys()])}`);
}

/** @internal `marker` names the file by which a folder is known. */
export async function findFolder(from: ModelSource, { hub, signal, downloads }: FolderOptions, marker = "config.json"): Promise<Folder> {
  signal?.throwIfAborted();
  let folder: Folder | undefined;
  if (typeof from === "string" || from instanceof URL) {
    const path = localPath(from);
    folder = await (path === undefined ? onServer(from, marker, downloads!) : onDisk(path));
  } else if (Array.isArray(from) || tagOf(from) === "FileList") {
    folder = listed([...from as FileSource[]], marker);
  } else {
    folder = single(from as FileSource, nameOf(from as FileSource));
  }
  if (folder && hub) throw new TypeError("the option hub is for a name on the Hugging Face hub, and this source is not one");
  if (folder) return new Folder(folder.find, folder.gguf, downloads);
  const [, repo, inside = "", gguf] = (typeof from === "string" && HUB_NAME.exec(from)) || [];
  if (!repo) throw new RangeError(`there is no GGUF file, and no folder with a ${marker}, at ${show(String(from))}`);
  const download = await onHub(repo, downloads!, hub, signal);
  return new Folder((name) => download(inside + name), gguf);
}
