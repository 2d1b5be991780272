// The command's expression language, whose parser is in the WebAssembly module.
import { checked, kind, RECORD, STRING } from "../core/arguments.js";
import { CoreError, VALUE as BAD_VALUE } from "../core/error.js";
import { pointers } from "../core/marshal.js";
import { withStrings } from "../files/save.js";
import { adopt, VALUE, withHandles, type Tensor, type Value } from "../tensor/tensor.js";

const TENSORS = kind("an object of tensors", (value) => RECORD.test(value) && Object.values(value as object).every(VALUE.test));

/** Builds the lazy tensor that a NumPy-like text describes, such as `"sum(a * b, axis=1)"`. `tensors` binds its names. */
export const expression = checked("expression", { text: STRING, "tensors?": TENSORS },
  (text: string, tensors: Record<string, Value> = {}): Tensor => {
    const names = Object.keys(tensors);
    if ([text, ...names].some((each) => each.includes("\0"))) throw new RangeError("expression: the text and the names cannot hold NUL");
    return withHandles(Object.values(tensors), (context, handles) => {
      const result = withStrings(context, [names], ([namesAt]) =>
        context.call("expression", context.handle, text, namesAt, pointers(handles), handles.length));
      if (!result) throw new CoreError(BAD_VALUE, `expression: ${context.text(context.call("expression_error"))}`);
      return adopt(context, result);
    });
  });
