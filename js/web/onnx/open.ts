// Loads an ONNX model from among the visitor's files.
import * as tw from "tenweft";

import { pathOf } from "../ui/files.js";
import { messageOf } from "../ui/format.js";

const NO_SUCH_DATA = /^the external data (".*"): the model has no address/s;

/** The model needs a file that was not given. */
export class MissingData extends Error {}

export const isModel = ({ name }: File) => /\.onnx$/i.test(name);

/** The files by the names that the model may have for them. */
function filesBeside(model: File, files: File[]): Record<string, File> {
  const folder = pathOf(model).slice(0, -model.name.length);
  const names = (file: File) => {
    const path = pathOf(file);
    if (!file.webkitRelativePath) return [path];
    return path.startsWith(folder) ? [path.slice(folder.length)] : [];
  };
  return Object.fromEntries(files.flatMap((file) => names(file).flatMap((name) => [[name, file], [`./${name}`, file]])));
}

export async function openModel(model: File, files: File[], options: tw.onnx.LoadOptions): Promise<tw.onnx.Model> {
  try {
    return await tw.onnx.load(model, { ...options, externalData: filesBeside(model, files) });
  } catch (cause) {
    const location = NO_SUCH_DATA.exec(messageOf(cause))?.[1];
    if (location) throw new MissingData(`${model.name} keeps its weights in ${location}. Add that file now, or give the whole folder.`, { cause });
    throw new Error(`${model.name} cannot run: ${messageOf(cause)}`, { cause });
  }
}
