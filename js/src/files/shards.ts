// A split GGUF file: NAME-00001-of-00003.gguf and so on, any of which stands for them all.
import type { LoadedFile, LoadOptions } from "./files.js";
import { quote, type FileInfo } from "./header.js";
import type { FileSource } from "./source.js";
import type { Tensor } from "../tensor/tensor.js";

type Sized = [file: LoadedFile, bytes: number];
type LoadOne = (from: FileSource, options: LoadOptions) => Promise<Sized>;

interface Shard {
  address: string;
  file: LoadedFile;
  /** Its offset, with the shards laid end to end. */
  start: number;
  end: number;
}

// The number, and what follows it in the last part of a path.
const NUMBERED = /^([^?#]*-)\d{5}(-of-\d{5}[^/?#]*(?:[?#].*)?)$/;
const digits = (n: number) => String(n).padStart(5, "0");

/** Counts from 1. The count is 1 unless the file is a shard. */
function placeOf({ format, metadata }: FileInfo): [place: number, count: number, tensors: number] {
  const [index, count, tensors] = ["no", "count", "tensors.count"].map((key) => Number(metadata[`split.${key}`]));
  return format === "gguf" && count > 1 ? [index + 1, count, tensors] : [1, 1, 0];
}

/** Throws if the file is one shard of several, for a source from which the others cannot be found. */
export function refuseLoneShard(info: FileInfo): void {
  const [place, count] = placeOf(info);
  if (count === 1) return;
  throw new RangeError(`the file is shard ${place} of ${count}, and shard ${place === 1 ? 2 : 1} is missing: give its address, ` +
    `ending in -${digits(place)}-of-${digits(count)}.gguf, or list this shard's own tensors in names`);
}

async function inspectShards(loadOne: LoadOne, given: string, info: FileInfo, { context, downloads }: LoadOptions): Promise<Shard[]> {
  const [, count, total] = placeOf(info);
  const shards: Shard[] = [];
  for (let place = 1, start = 0; place <= count; start = shards[place++ - 1].end) {
    const address = given.replace(NUMBERED, (_, before: string, after: string) => before + digits(place) + after);
    const label = `shard ${place} of ${count}, ${quote(address)}`;
    const [file, bytes] = await loadOne(address, { context, downloads, names: [] }).catch((cause: Error) => {
      throw new RangeError(`${label}: ${cause.message}`, { cause });
    });
    if (`${placeOf(file)}` !== `${[place, count, total]}`) throw new RangeError(`${label}: it is another shard, or belongs to another file`);
    shards.push({ address, file, start, end: start + bytes });
  }
  const names = shards.flatMap(({ file }) => file.entries.map(({ name }) => name));
  if (names.length !== total || new Set(names).size !== total)
    throw new RangeError(`split.tensors.count is ${total}, but the shards hold ${names.length} tensors, or one twice`);
  return shards;
}

async function loadShards(loadOne: LoadOne, shards: Shard[], options: LoadOptions): Promise<LoadedFile> {
  const entries = shards.flatMap(({ file, start }) => file.entries.map((entry) => ({ ...entry, offset: start + entry.offset })));
  const known = new Set(entries.map(({ name }) => name));
  const wanted = new Set(options.names ?? known);
  for (const name of wanted) if (!known.has(name)) throw new RangeError(`there is no tensor named ${quote(name)}`);
  const loaded: [string, Tensor][] = [];
  try {
    for (const { address, file, start } of shards) {
      const names = file.entries.map(({ name }) => name).filter((name) => wanted.has(name));
      const onProgress = (done: number) => options.onProgress?.(start + done, shards[shards.length - 1].end);
      if (!names.length) continue;
      const [{ tensors }] = await loadOne(address, { ...options, names, onProgress });
      for (const pair of Object.entries(tensors)) loaded.push(pair);
    }
  } catch (error) {
    for (const [, tensor] of loaded) tensor.dispose();
    throw error;
  }
  return { ...shards[0].file, entries, tensors: Object.fromEntries(loaded) };
}

/** Extends a loader of one file to all the shards that its address leads to. */
export const withShards = (loadOne: LoadOne) => async (from: FileSource, options: LoadOptions = {}): Promise<LoadedFile> => {
  const address = typeof from === "string" || from instanceof URL ? String(from) : "";
  const info = NUMBERED.test(address) && (await loadOne(from, { context: options.context, downloads: options.downloads, names: [] }))[0];
  if (!info || placeOf(info)[1] === 1) return (await loadOne(from, options))[0];
  return loadShards(loadOne, await inspectShards(loadOne, address, info, options), options);
};
