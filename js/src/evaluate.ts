// Starting work, and looking at it.
import { VALUE } from "./driver_error.js";
import { pointers } from "./marshal.js";
import { withHandles, type Value } from "./tensor.js";

/** Plans the tensors together and queues their work, without waiting for it. */
export function evaluate(...tensors: Value[]): void {
  withHandles(tensors, (context, handles) => {
    void context.tuneFirst?.(handles);
    context.check("eval", pointers(handles), handles.length);
  });
}

/** The WGSL of the kernels that evaluating the tensors would run. */
export function wgsl(...tensors: Value[]): string {
  return withHandles(tensors, (context, handles) => {
    const text = context.call("wgsl", pointers(handles), handles.length);
    if (!text) throw context.lastError(VALUE);
    return context.text(text);
  });
}
