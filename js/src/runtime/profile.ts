// The profiler: where a device's time goes, kernel by kernel. What cannot be measured is NaN.
import { checked, FUNCTION } from "../core/arguments.js";
import { CONTEXT, current, type Context } from "./context.js";

// The doubles that follow the count of calls in the C structs.
const ENTRY = ["totalSeconds", "meanSeconds", "gbPerSecond", "gflopPerSecond", "peakShare", "launchSeconds"] as const;
const TOTALS = ["wallSeconds", "deviceSeconds", "launchSeconds", "peakGbPerSecond", "peakGflopPerSecond"] as const;

type Figures<Names extends readonly string[]> = Record<Names[number] | "calls", number>;

export interface ProfileEntry extends Figures<typeof ENTRY> {
  name: string;
}

export type ProfileTotals = Figures<typeof TOTALS>;

export interface Profile {
  totals: ProfileTotals;
  /** The longest total comes first. */
  entries: ProfileEntry[];
  /** A table, for people. */
  report: string;
  /** In Chrome's JSON trace format, which Perfetto opens. */
  trace: string;
}

function readFigures<Names extends readonly string[]>(view: DataView, at: number, names: Names) {
  const doubles = names.map((name, i) => [name, view.getFloat64(at + 16 + 8 * i, true)]);
  return { calls: Number(view.getBigUint64(at + 8, true)), ...Object.fromEntries(doubles) } as Figures<Names>;
}

function readProfile(context: Context): Profile {
  const [report, trace] = ["report", "trace"].map((part) => context.text(context.call(`profile_${part}`, context.handle)));
  const totals = context.call("profile_totals", context.handle);
  if (!totals) throw new Error("profile: another was started before this one was read");
  const { view } = context.core;
  const entries = Array.from({ length: view.getInt32(totals, true) }, (_, i) => {
    const at = context.call("profile_entry_at", context.handle, i);
    return { name: context.text(view.getUint32(at, true)), ...readFigures(view, at, ENTRY) };
  });
  return { totals: readFigures(view, totals, TOTALS), entries, report, trace };
}

/** Times each kernel from now on. Ops are lazy: what counts is when they are evaluated. */
export const startProfile = checked("startProfile", { "context?": CONTEXT }, (context: Context = current()): void => {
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
