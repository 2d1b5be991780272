// The panel that shows the result, the profile and the WGSL of the visitor's expression.
import * as tw from "tenweft";

import { element, figure, find, setText } from "../dom.js";
import { bindButton } from "../jobs.js";
import { read } from "../read.js";

const SHAPES = { a: [256, 256], b: [256, 256], w: [256, 64], v: [256] };
const SHOWN = 6;
const RUNS = 5;

const formatShape = (shape: number[]) => `[${shape.join(", ")}]`;

async function describe(compute: () => tw.Value): Promise<string> {
  const { dtype, shape, size } = tw.scope(() => {
    const { dtype, shape, size } = compute();
    return { dtype, shape, size };
  });
  const values = await read(() => compute().cast("f32"));
  const first = Array.from(values.subarray(0, SHOWN), (value) => Number(value.toPrecision(4)));
  return `${dtype} ${formatShape(shape)}\n${first.join(", ")}${size > SHOWN ? ", …" : ""}`;
}

async function profileRows(compute: () => tw.Value): Promise<HTMLElement[]> {
  const { entries } = await tw.profile(() => {
    for (let i = 0; i < RUNS; i++) tw.scope(() => tw.evaluate(compute()));
  });
  return entries.map(({ name, calls, meanSeconds, gbPerSecond }) => {
    const cells = [name, String(calls), figure(1000 * meanSeconds), figure(gbPerSecond)];
    return element("tr", cells.map((cell) => element("td", [cell])));
  });
}

function kernelText(context: tw.Context, compute: () => tw.Value): string {
  if (context.backend === "cpu") return "The CPU back end runs no WGSL.";
  return tw.scope(() => tw.wgsl(compute())) || "This needs no kernel.";
}

export function startInspector(context: tw.Context): void {
  const shapes = Object.entries(SHAPES);
  const tensors = Object.fromEntries(shapes.map(([name, shape]) => [name, tw.random.normal(shape)]));
  const names = shapes.map(([name, shape]) => `${name} ${formatShape(shape)}`).join(", ");
  setText("#names", `Random tensors: ${names}. Try softmax(a @ w) or where(a > 0, a.T, v).`);

  bindButton("#inspector", async () => {
    find("#findings").hidden = true;
    const text = find<HTMLInputElement>("#expression").value;
    const compute = () => tw.expression(text, tensors);
    tw.evaluate(...Object.values(tensors)); // or their generation would be part of the kernels
    setText("#wgsl", kernelText(context, compute));
    setText("#result", `${text.trim()} → ${await describe(compute)}`);
    find("#profile").replaceChildren(...(await profileRows(compute)));
    find("#findings").hidden = false;
  });
}
