// The table of where the device's time went.
import type * as tw from "tenweft";

import { element, row } from "./dom.js";
import { count, figure } from "./format.js";

const COLUMNS = ["Kernel", "Calls", "Mean ms", "GB/s"];
const SHOWN = 6;

export function profileTable({ entries }: tw.Profile): HTMLElement {
  if (!entries.length) return element("p", ["This needs no kernel."], { className: "caption" });
  const rows = entries.slice(0, SHOWN).map(({ name, calls, meanSeconds, gbPerSecond }) =>
    row([name, String(calls), figure(1000 * meanSeconds), figure(gbPerSecond)]));
  return element("table", [
    element("caption", [entries.length > SHOWN ? `Profile: the slowest ${SHOWN} of ${count(entries.length, "kernel")}` : "Profile"]),
    element("thead", [element("tr", COLUMNS.map((name) => element("th", [name], { scope: "col" })))]),
    element("tbody", rows),
  ], { className: "profile" });
}
