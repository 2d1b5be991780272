// Opening a task: the core names the files that it wants, and this brings them.
import { FUNCTION, oneOf, STRING } from "../core/arguments.js";
import { CoreError } from "../core/error.js";
import { pack } from "../core/marshal.js";
import { downloading } from "../files/downloads.js";
import { FOLDER_OPTIONS as SETTINGS } from "../generated/abi.js";
import { withCopies } from "../llm/copies.js";
import { findFolder, FOLDER_OPTIONS, type Folder, type FolderOptions } from "../llm/folder.js";
import { loadModel, type LoadOptions } from "../onnx/load.js";
import { CONTEXT, type Context } from "../runtime/context.js";

/** The URL or path of a folder, a list of its files, or a name on the hub. */
export type TaskSource = string | URL | readonly (string | URL | File)[] | FileList;

export interface TaskOptions extends FolderOptions, Pick<LoadOptions, "context" | "dtype" | "onProgress"> {
  /** "fp16" picks model_fp16.onnx in place of model.onnx. */
  variant?: string;
}

/** @internal */
export const TASK_OPTIONS = { context: CONTEXT, variant: STRING, dtype: oneOf("f16"), onProgress: FUNCTION, ...FOLDER_OPTIONS };

/** @internal The bytes of a C string. */
export const terminated = (text?: string) => (text === undefined ? undefined : new TextEncoder().encode(`${text}\0`));

async function bring(context: Context, folder: number, files: Folder, name: string, options: TaskOptions): Promise<void> {
  if (!name.endsWith(".onnx")) {
    const bytes = await files.read(name);
    return void context.call("folder_add_file", folder, bytes ?? 0, bytes?.length ?? 0);
  }
  const file = await files.find(name);
  const beside = (location: string) => files.find(name.replace(/[^/]*$/, "") + location);
  const model = file ? await loadModel(context, file, options, beside) : undefined;
  context.call("folder_add_model", folder, model?.handle ?? 0);
  model?.dispose();
}

async function bringAll(context: Context, from: TaskSource, options: TaskOptions, attempt: (folder: number) => number): Promise<number> {
  const files = await findFolder(from, options);
  if (files.gguf) throw new RangeError("a task takes a folder with a config.json, not one file");
  const folder = withCopies(context, (copy) => context.call("folder_begin", context.handle, pack(SETTINGS, { variant: copy(terminated(options.variant))[0] })));
  try {
    for (;;) {
      const task = attempt(folder);
      const code = context.call("task_status", task);
      if (!code) return task;
      const error = new CoreError(code, context.text(context.call("task_error", task)));
      context.call("task_close", task);
      const wanted = context.call("folder_wanted", folder);
      if (!wanted) throw error;
      await bring(context, folder, files, context.text(wanted), options);
      options.signal?.throwIfAborted();
    }
  } finally {
    context.call("folder_close", folder);
  }
}

/** @internal Brings files until `attempt` has opened its task, and gives that handle, for "task_close". */
export const openTask = (context: Context, from: TaskSource, options: TaskOptions, attempt: (folder: number) => number): Promise<number> =>
  downloading((from: TaskSource, options: TaskOptions) => bringAll(context, from, options, attempt))(from, options);
