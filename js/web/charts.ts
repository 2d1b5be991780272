// The loss curve and the bar chart.
import { element, figure, find } from "./dom.js";

export interface Point {
  step: number;
  loss: number;
}

export interface Bar {
  name: string;
  rate: number;
  unit: string;
}

export function drawCurve(points: Point[], steps: number): void {
  const top = 1.05 * Math.max(...points.map(({ loss }) => loss));
  const xs = points.map(({ step }) => (100 * step) / steps);
  const line = points.map(({ loss }, i) => `${xs[i]},${100 - (100 * loss) / top}`).join(" ");
  find("#curve polyline").setAttribute("points", line);
  find("#curve polygon").setAttribute("points", `${xs[0]},100 ${line} ${xs.at(-1)},100`);
}

function drawBar({ name, rate, unit }: Bar, longest: number): HTMLElement {
  const labels = [element("span", [name]), element("b", [`${figure(rate)} ${unit}`])];
  const bar = element("div", [], "bar");
  bar.style.width = `${(100 * rate) / longest}%`;
  return element("div", [element("p", labels, "caption"), bar]);
}

/** Each unit gets a group with a scale of its own. */
export function drawBars(bars: Bar[]): void {
  const groups = [...new Set(bars.map(({ unit }) => unit))].map((unit) => {
    const group = bars.filter((bar) => bar.unit === unit);
    const longest = Math.max(...group.map(({ rate }) => rate));
    return element("div", group.map((bar) => drawBar(bar, longest)));
  });
  find("#bars").replaceChildren(...groups);
}
