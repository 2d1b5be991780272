// Starting work, and looking at it.
import { checked } from "../core/arguments.js";
import { VALUE as BAD_VALUE } from "../core/error.js";
import { pointers } from "../core/marshal.js";
import { VALUE, withHandles, type Value } from "../tensor/tensor.js";

/** Plans the tensors together and queues their work, without waiting for it. */
export const evaluate = checked("evaluate", { "...tensors": VALUE }, (...tensors: Value[]): void => {
  withHandles(tensors, (context, handles) => {
    void context.tuneFirst?.(handles);
    context.check("eval", pointers(handles), handles.length);
  });
});

/** The WGSL of the kernels that evaluating the tensors would run. */
export const wgsl = checked("wgsl", { "...tensors": VALUE }, (...tensors: Value[]): string => {
  return withHandles(tensors, (context, handles) => {
    const text = context.call("wgsl", pointers(handles), handles.length);
    if (!text) throw context.lastError(BAD_VALUE);
    return context.text(text);
  });
});
