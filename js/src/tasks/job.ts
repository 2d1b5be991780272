// Runs a task's job without blocking.
import type { Context } from "../runtime/context.js";
import { keep } from "../tensor/resource.js";
import { adopt, relinquish, type Tensor } from "../tensor/tensor.js";

/** @internal Gives the result, which no scope owns, and the count of tokens. */
export async function runJob(context: Context, job: number, signal?: AbortSignal): Promise<[Tensor, number]> {
  try {
    for (let pause; (signal?.throwIfAborted(), (pause = context.call("task_step", job)));) {
      await context.core.completion(pause);
      await context.giveWay();
    }
  } catch (error) {
    relinquish(context, context.call("task_finish", job));
    throw error;
  }
  const tokens = Number(context.call("task_tokens", job));
  return [keep(adopt(context, context.call("task_finish", job))), tokens];
}
