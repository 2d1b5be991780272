// The profiler: where a device's time goes, kernel by kernel. What cannot be measured is NaN.
import { checked, FUNCTION } from "../core/arguments.js";
import { unpack } from "../core/marshal.js";
import * as abi from "../generated/abi.js";
import { CONTEXT, current, type Context } from "./context.js";

export type ProfileEntry = abi.ProfileEntry;
export type ProfileTotals = Omit<abi.ProfileSummary, "entryCount">;

export interface Profile {
  totals: ProfileTotals;
  /** The longest total comes first. */
  entries: ProfileEntry[];
  /** A table, for people. */
  report: string;
  /** In Chrome's JSON trace format, which Perfetto opens. */
  trace: string;
}

function readProfile(context: Context): Profile {
  const [report, trace] = ["report", "trace"].map((part) => context.text(context.call(`profile_${part}`, context.handle)));
  const summary = context.call("profile_totals", context.handle);
  if (!summary) throw new Error("profile: another was started before this one was read");
  const { entryCount, ...totals } = unpack(context.core, abi.PROFILE_SUMMARY, summary);
  const entries = Array.from({ length: entryCount }, (_, i) =>
    unpack(context.core, abi.PROFILE_ENTRY, context.call("profile_entry_at", context.handle, i)));
  return { totals, entries, report, trace };
}

/** Times each kernel from now on. Ops are lazy: what counts is when they are evaluated. */
export const startProfile = checked("startProfile", { "context?": CONTEXT }, (context: Context = current()): void => {
  context.core.turns.finish(); // Earlier work on the CPU would count towards the first kernel.
  context.check("profile_start", context.handle);
});

/** A context's first stop also measures the device's peak. */
export const stopProfile = checked("stopProfile", { "context?": CONTEXT }, async (context: Context = current()): Promise<Profile> => {
  await context.core.awaitFuture(context.call("profile_stop_async", context.handle));
  return readProfile(context);
});

/** Profiles what `body` evaluates or reads. */
export const profile = checked("profile", { body: FUNCTION, "context?": CONTEXT },
  async (body: () => unknown, context: Context = current()): Promise<Profile> => {
    startProfile(context);
    try {
      await body();
    } catch (error) {
      await stopProfile(context).catch(() => undefined); // The body's error says more.
      throw error;
    }
    return stopProfile(context);
  });
