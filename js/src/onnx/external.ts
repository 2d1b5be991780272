// Finds a model's external data. The core has refused a location that is absolute or holds "..".
import { show } from "../core/arguments.js";
import { builtin, localPath } from "../files/local.js";
import { besideUrl } from "../files/source.js";
import type { ModelSource } from "./pieces.js";

/** In a Hugging Face cache, CACHE/models--X/snapshots/ has links into CACHE/models--X/ and CACHE/blobs/. */
const SNAPSHOT = /^(.*[/\\])(models--[^/\\]*)[/\\]snapshots(?:[/\\]|$)/;

/** A link may not lead out of the model's folder, unless the model's own file lies there too. */
async function besidePath(model: string | URL, location: string): Promise<string> {
  const [{ realpath }, { dirname, join, sep }] = [builtin("node:fs/promises"), builtin("node:path")];
  const given = typeof model === "string" ? model : builtin("node:url").fileURLToPath(model);
  const folder = await realpath(dirname(given));
  const data = await realpath(join(folder, location));
  const [, cache, repository] = SNAPSHOT.exec(folder) ?? [];
  const places = [folder, dirname(await realpath(given)), ...(cache ? [cache + repository, `${cache}blobs`] : [])];
  if (places.some((place) => data.startsWith(join(place, sep)))) return data;
  throw new RangeError("a link leads out of the model's folder");
}

export async function findExternal(
  model: ModelSource, location: string, given: Readonly<Record<string, ModelSource>> = {},
): Promise<ModelSource> {
  if (Object.hasOwn(given, location)) return given[location];
  const address = model instanceof Response ? model.url : typeof model === "string" || model instanceof URL ? model : "";
  const path = address && localPath(address);
  if (path) return besidePath(path, location);
  const url = address && new URL(new Request(address).url);
  if (url && url.pathname.startsWith("/") && url.protocol !== "data:") return besideUrl(url, location);
  throw new RangeError(`the model has no address to find it by: give it as { externalData: { ${show(location)}: ... } }`);
}
