// The chart of the loss at each step.
import { element, find } from "../ui/dom.js";

const setTicks = (axis: string, ticks: number[]) => find(axis).replaceChildren(...ticks.map((tick) => element("span", [String(tick)])));

export function drawCurve(losses: number[], steps: number): void {
  const top = Math.ceil(Math.max(...losses, losses.length ? 1 : 3));
  const xs = losses.map((_, step) => (100 * step) / steps);
  const line = losses.map((loss, step) => `${xs[step]},${100 - (100 * loss) / top}`).join(" ");
  find("#curve polyline").setAttribute("points", line);
  find("#curve polygon").setAttribute("points", line && `0,100 ${line} ${xs.at(-1)},100`);
  setTicks("#losses", [top, top / 2, 0]);
  setTicks("#steps", [0, steps / 2, steps]);
  const course = line && `: from ${losses[0].toFixed(2)} to ${losses.at(-1)!.toFixed(2)}`;
  find("#chart").setAttribute("aria-label", `The loss at each step${course}`);
}
