// The downloads of one load. A file is stored as it passes to the device, and used again while its server has the same.
import { messageOf } from "../core/error.js";
import { keyOf, openStore, put, versionOf } from "./store.js";

/** Of the loads that may download. */
export interface CacheOptions {
  /** With false, the browser's cache of downloads is neither read nor written. */
  cache?: boolean;
  /** @internal Set by `downloading`. */
  downloads?: Downloads;
}

/** Asks the server. With `isStored`, the browser's HTTP cache would only hold a second copy, or give a stale one. */
type Ask = (method: "GET" | "HEAD", isStored: boolean) => Promise<Response>;

/** @internal The bodies that must be read to their ends to be kept. */
export const beingStored = new WeakSet<object>();

const ignore = () => undefined;

/** @internal For a file that they lack, buckets answer 403, and development servers send the app's page. */
export const isAbsent = ({ ok, status, headers }: Response) =>
  (ok ? headers.get("content-type")?.startsWith("text/html") : status === 403 || status === 404);

/** @internal */
export class Downloads {
  readonly #options: { cache?: boolean; signal?: AbortSignal };
  /** Each removes a file whose length nothing has confirmed. */
  readonly #doubtful: (() => Promise<unknown>)[] = [];
  #full: Error | undefined;

  constructor(options: { cache?: boolean; signal?: AbortSignal }) {
    this.#options = options;
  }

  fetch(address: string | URL): Promise<Response | Blob> {
    const url = new URL(new Request(address).url);
    return this.get(url, (method, isStored) => fetch(url, { method, signal: this.#options.signal, ...(isStored && { cache: "no-store" }) }));
  }

  /** A Blob is the stored file. */
  async get(url: URL, ask: Ask): Promise<Response | Blob> {
    const store = this.#options.cache !== false && /^https?:/.test(url.protocol) && await openStore();
    if (!store) return ask("GET", false);
    const key = await keyOf(url);
    const kept = await store.match(key);
    const version = kept && versionOf(kept);
    const isSame = (response?: Response) => response?.ok && version && version === versionOf(response);
    // A conditional request would need the consent of another origin. A signed URL may refuse HEAD.
    if (version && isSame(await ask("HEAD", true).catch(ignore))) return kept.blob();
    const response = await ask("GET", true).catch((error) => {
      if (kept && error instanceof TypeError) return kept; // There is no network.
      throw error;
    });
    if (response === kept) return kept.ok ? kept.blob() : kept;
    if (isSame(response)) {
      await response.body?.cancel();
      return kept!.blob();
    }
    // Without that note, a model's optional files could not be told from those that are yet to be downloaded.
    if (isAbsent(response)) await put(store, key, "", null).catch(ignore);
    else if (response.ok && response.headers.get("cache-control")?.includes("no-store")) await store.delete(key);
    else if (response.status === 200) return this.#storing(response, store, key);
    return response;
  }

  #refused(key: string, cause: Error): void {
    const url = key.split("?")[0];
    if (cause.name !== "QuotaExceededError") return console.warn(`tenweft cannot cache ${url}: ${messageOf(cause)}`);
    const advice = "make room, as with cache.clear(), or load it with { cache: false }";
    this.#full = Object.assign(new Error(`the browser's storage is too full to keep ${url}: ${advice}`, { cause }), { name: cause.name });
  }

  /** Throws if the download is known to be cut. Another origin hides its Content-Encoding, and so may claim any length. */
  #checkLength({ headers, type }: Response, bytes: number, remove: () => Promise<unknown>): void {
    const claimed = headers.has("content-encoding") ? null : headers.get("content-length");
    if (claimed === String(bytes)) return;
    if (claimed && type !== "cors") throw new RangeError(`the file is cut short: it ended after ${bytes} of ${claimed} bytes`);
    this.#doubtful.push(remove);
  }

  /** The same response. Its reader sets the pace, and sees its end only once the file is stored. */
  #storing(response: Response, store: Cache, key: string): Response {
    const reader = response.body!.getReader();
    const copy = new TransformStream<Uint8Array, Uint8Array>();
    const writer = copy.writable.getWriter();
    let [bytes, isStoring] = [0, true];
    const stored = put(store, key, versionOf(response), copy.readable).catch((cause) => {
      if (isStoring) this.#refused(key, cause);
      isStoring = false;
    });
    const cancel = () => {
      isStoring = false; // A cancelled read looks like the end of the file.
      writer.abort().catch(ignore);
      return reader.cancel().catch(ignore);
    };
    const pull = async (out: ReadableStreamDefaultController<Uint8Array>) => {
      const piece = (await reader.read()).value;
      if (piece && isStoring) await Promise.race([writer.write(piece).catch(ignore), stored]);
      bytes += piece?.length ?? 0;
      if (!piece && isStoring) {
        this.#checkLength(response, bytes, () => store.delete(key));
        writer.close().catch(ignore);
        await stored;
      }
      if (this.#full) throw this.#full;
      if (piece) out.enqueue(piece);
      else out.close();
    };
    const body = new ReadableStream({
      pull: (out) => pull(out).catch((error) => cancel().then(() => out.error(error))),
      cancel,
    });
    beingStored.add(body);
    return new Response(body, response);
  }

  /** A file with no known length may have been cut, and be the cause. */
  async fail(error: unknown): Promise<never> {
    if (!this.#options.signal?.aborted) for (const remove of this.#doubtful) await remove();
    throw this.#full ?? error;
  }
}

/** @internal Gives a load its `downloads`. */
export const downloading = <Load extends (from: never, options: never) => Promise<unknown>>(load: Load) =>
  (async (from: never, options: CacheOptions = {}) => {
    const downloads = new Downloads(options);
    return load(from, { ...options, downloads } as never).catch((error) => downloads.fail(error));
  }) as unknown as Load;
