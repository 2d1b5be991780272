// Downloads from the Hugging Face hub, through its own client, which is an optional dependency.
import { show } from "../core/arguments.js";
import type { Downloads } from "../files/downloads.js";

export interface HubOptions {
  /** A branch, a tag or a commit; "main" by default. */
  revision?: string;
  /** For a private or a gated model. */
  accessToken?: string;
  /** A mirror's address. */
  hubUrl?: string;
}

async function importClient(repo: string) {
  try { // Bundlers let a package be missing if its import is in a try.
    return await import("@huggingface/hub");
  } catch (cause) {
    throw new Error(`there is nothing at ${show(repo)}. To download it from the Hugging Face hub: npm install @huggingface/hub`, { cause });
  }
}

/** @internal Gives a function that finds a file of the repository. */
export async function onHub(repo: string, downloads: Downloads, options: HubOptions = {}, signal?: AbortSignal) {
  const { downloadFile, fileDownloadInfo } = await importClient(repo);
  const { hubUrl = "https://huggingface.co", revision = "main" } = options;

  /** What the client finds, as a server's answer. */
  async function ask(path: string, method: string, isStored: boolean): Promise<Response> {
    const abortable: typeof fetch = (input, init) =>
      fetch(input, { ...init, signal: AbortSignal.any([signal, init?.signal].filter((each) => !!each)), ...(isStored && { cache: "no-store" }) });
    const file = { ...options, repo, path, fetch: abortable };
    const downloadInfo = await fileDownloadInfo(file);
    if (!downloadInfo) return new Response(null, { status: 404 });
    const blob = method === "GET" ? await downloadFile({ ...file, downloadInfo }) : null;
    return new Response(blob?.stream(), { headers: { etag: downloadInfo.etag, "content-length": String(downloadInfo.size) } });
  }

  return async (path: string): Promise<Response | Blob | undefined> => {
    const url = new URL(new Request(`${hubUrl}/${repo}/resolve/${[revision, ...path.split("/")].map(encodeURIComponent).join("/")}`).url);
    const found = await downloads.get(url, (method, isStored) => ask(path, method, isStored));
    return found instanceof Blob || found.ok ? found : undefined;
  };
}
