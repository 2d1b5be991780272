// The browser's store of downloads. An entry is a whole file, or a note that the server has no such file.

/** Undefined where there is none: in Node, on an insecure page, or in a frame that may store nothing. */
export async function openStore(): Promise<Cache | undefined> {
  try {
    return await caches.open("tenweft");
  } catch {
    return undefined;
  }
}

/** A query may choose the file, but may also hold a token, so only its hash is kept. */
export async function keyOf({ origin, pathname, search }: URL): Promise<string> {
  const hash = search && `?${new BigUint64Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(search))).join("-")}`;
  return origin + pathname + hash;
}

/** What changes when the file does, as far as its server tells; "" if it does not. */
export function versionOf({ headers }: Response): string {
  const modified = headers.get("last-modified");
  return headers.get("etag") ?? (modified ? `${modified} ${headers.get("content-length")}` : "");
}

/**
 * Replaces an entry, once all of `body` has come; with none, by a note. An outdated version goes first. So does the
 * same version under another query, or each new token would leave a copy behind.
 */
export async function put(store: Cache, key: string, version: string, body: ReadableStream | null): Promise<void> {
  for (const other of await store.keys(key, { ignoreSearch: true })) {
    const kept = await store.match(other);
    if (kept && (versionOf(kept) === version) !== (other.url === key)) await store.delete(other);
  }
  await store.put(key, new Response(body, { status: body ? 200 : 404, headers: { etag: version } }));
}
