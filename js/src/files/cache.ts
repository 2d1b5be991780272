// The files that loads have downloaded, and that the browser keeps.
import { checked, either, instanceOf, STRING } from "../core/arguments.js";
import { openStore } from "./store.js";

/** A file in the cache. */
export interface CachedFile {
  /** Without its query. */
  url: string;
  bytes: number;
}

/** The files that are kept. There are none where there is no cache, as in Node. */
export const list = checked("cache.list", {}, async (): Promise<CachedFile[]> => {
  const store = await openStore();
  const files: CachedFile[] = [];
  for (const key of await store?.keys() ?? []) {
    const kept = await store!.match(key);
    if (kept?.ok) files.push({ url: key.url.split("?")[0], bytes: (await kept.blob()).size });
  }
  return files;
});

/** Removes the files whose URLs start with `prefix`, which may be relative to the page; left out, all. */
export const clear = checked("cache.clear", { "prefix?": either(STRING, instanceOf("a URL", URL)) }, async (prefix?: string | URL): Promise<void> => {
  const store = await openStore();
  for (const key of await store?.keys() ?? []) {
    if (prefix === undefined || key.url.startsWith(new Request(prefix).url.split("?")[0])) await store!.delete(key);
  }
});
