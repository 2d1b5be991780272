// Tuning: timing the variants of each kernel on this device, and remembering the fastest.
import { ANYTHING, BOOLEAN, checkArgument, checked, fields, FUNCTION, STRING } from "../core/arguments.js";
import { TUNED, type Tuned } from "../generated/abi.js";
import { CONTEXT, current, type Context } from "./context.js";
import { pointers, unpack } from "../core/marshal.js";
import { VALUE, withHandles, type Tensor } from "../tensor/tensor.js";
import { leaves, type Tree } from "../tensor/tree.js";

/** The fastest variant for the kernels of one `shapeClass`. `startSeconds` is the time without tuning. */
export type Result = Tuned;

/** Hears of each kernel that has a result. It may throw to stop, and must not use the context. */
export type Progress = (done: number, total: number, result: Result) => void;

export type Strategy = "naive" | "coalesced" | "tiled" | "workgroup" | "unrolled" | "best";

const readResult = (context: Context, at: number): Result => unpack(context.core, TUNED, at);

async function run(context: Context, onProgress: Progress | undefined, start: (callback: number) => number) {
  const thrown: unknown[] = []; // C cannot unwind.
  const callback = context.core.callback((_user: number, done: number, total: number, result: number) => {
    try {
      onProgress?.(done, total, readResult(context, result));
    } catch (error) {
      thrown.push(error);
    }
    return Number(!thrown.length);
  }, "iiiii");
  try {
    await context.core.awaitFuture(start(callback));
  } catch (error) {
    throw thrown.length ? thrown[0] : error;
  } finally {
    context.core.releaseCallback(callback);
  }
}

/** Tunes the kernels that would evaluate the tensors. Nothing is evaluated or changed. */
export const tune = checked("tune", { tensors: ANYTHING, "options?": fields({ onProgress: FUNCTION }) },
  async (tensors: Tree<Tensor>, { onProgress }: { onProgress?: Progress } = {}): Promise<void> => {
    const list = leaves(tensors);
    for (const leaf of list) checkArgument("tune", "each of tensors", VALUE, leaf);
    if (!list.length) return;
    await run(list[0].context, onProgress, (callback) =>
      withHandles(list, (context, handles) => context.call("tune_async", pointers(handles), handles.length, callback, 0)));
  });

/** Tunes a standard set of shapes; with `quick`, a few small ones. */
export const tuneStandard = checked("tuneStandard", { "options?": fields({ quick: BOOLEAN, onProgress: FUNCTION, context: CONTEXT }) },
  async (options: { quick?: boolean; onProgress?: Progress; context?: Context } = {}): Promise<void> => {
    const { quick = false, onProgress, context = current() } = options;
    await run(context, onProgress, (callback) => context.call("tune_standard_async", context.handle, Number(quick), callback, 0));
  });

/**
 * Has each kernel tuned when it is first met. A read waits for that; `evaluate` cannot, so there it
 * happens in the background. What is met during a tuning is left for its next use.
 */
export const setOnFirstUse = checked("setOnFirstUse", { on: BOOLEAN, "context?": CONTEXT },
  (on: boolean, context: Context = current()): void => {
    let busy = false;
    const tuneFirst = (handles: number[]) => {
      if (busy) return;
      busy = true;
      const future = context.call("tune_async", pointers(handles), handles.length, 0, 0);
      // A kernel that cannot be tuned still runs, and the evaluation tells of any other failure.
      const tuning = context.core.awaitFuture(future, () => (busy = false)).catch(() => undefined);
      return busy ? tuning : undefined;
    };
    context.tuneFirst = on ? tuneFirst : undefined;
  });

/** The winners that the context has measured or imported. */
export const results = checked("results", { "context?": CONTEXT }, (context: Context = current()): Result[] => {
  const length = context.call("tuned_count", context.handle);
  return Array.from({ length }, (_, i) => readResult(context, context.call("tuned_at", context.handle, i)));
});

/** The results last only as long as the context: store this text, and import it next time. */
export const exportResults = checked("exportResults", { "context?": CONTEXT }, (context: Context = current()): string => {
  const text = context.call("tuned_export", context.handle);
  if (!text) throw new Error(context.text(context.call("last_error", context.handle)));
  return context.text(text);
});

/** Results of another adapter or library version are passed over. Damaged text is an error. */
export const importResults = checked("importResults", { text: STRING, "context?": CONTEXT },
  (text: string, context: Context = current()): void => {
    context.check("tuned_import", context.handle, text);
  });

/** Forgets the context's results. */
export const clear = checked("clear", { "context?": CONTEXT }, (context: Context = current()): void => {
  context.check("tuned_clear", context.handle);
});

/** Forces how matmul and elementwise kernels are laid out. "best" forces nothing. */
export const setStrategy = checked("setStrategy", { name: STRING, "context?": CONTEXT },
  (name: Strategy, context: Context = current()): void => {
    context.check("set_strategy", context.handle, name);
  });
