// Downloads from the Hugging Face hub, through its own client, which is an optional dependency.
import { show } from "../core/arguments.js";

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

/** @internal Gives a function that finds a file of the repository. Its Blobs download as they are read. */
export async function onHub(repo: string, options: HubOptions = {}, signal?: AbortSignal): Promise<(path: string) => Promise<Blob | undefined>> {
  const { downloadFile } = await importClient(repo);
  const abortable: typeof fetch = (input, init) =>
    fetch(input, { ...init, signal: AbortSignal.any([signal, init?.signal].filter((each) => !!each)) });
  return async (path) => (await downloadFile({ ...options, repo, path, fetch: abortable })) ?? undefined;
}
