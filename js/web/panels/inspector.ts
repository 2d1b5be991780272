// The panel that shows the result, the profile and the WGSL of the visitor's expression.
import * as tw from "tenweft";

import { find, setText } from "../ui/dom.js";
import { count, formatElements, formatShape } from "../ui/format.js";
import { Panel } from "../ui/panel.js";
import { profileTable } from "../ui/profile.js";

const SHAPES = { a: [256, 256], b: [256, 256], w: [256, 64], v: [256] };
const RUNS = 5;

async function describe(compute: () => tw.Tensor): Promise<string> {
  const result = tw.scope(compute);
  try {
    return `${result.dtype} ${formatShape(result.shape)}\n${formatElements(await result.read(), result.dtype)}`;
  } finally {
    result.dispose();
  }
}

function kernelText(context: tw.Context, compute: () => tw.Tensor): string {
  if (context.backend === "cpu") return "The CPU runs no WGSL.";
  return tw.scope(() => tw.wgsl(compute())) || "This needs no kernel.";
}

export function startInspector(context: tw.Context): void {
  const panel = new Panel(find("#inspector"));
  const shapes = Object.entries(SHAPES);
  const tensors = Object.fromEntries(shapes.map(([name, shape]) => [name, tw.random.normal(shape)]));
  setText("#names", shapes.map(([name, shape]) => `${name} ${formatShape(shape)}`.replaceAll(" ", "\u00a0")).join(", "));

  async function inspect(signal: AbortSignal): Promise<void> {
    find("#findings").hidden = true;
    const text = find<HTMLInputElement>("#expression").value;
    const compute = () => tw.expression(text, tensors);
    tw.evaluate(...Object.values(tensors)); // or their generation would be part of the kernels
    setText("#wgsl", kernelText(context, compute));
    setText("#result", `${text.trim()} → ${await describe(compute)}`);
    signal.throwIfAborted();
    const profile = await tw.profile(() => {
      for (let i = 0; i < RUNS; i++) tw.scope(() => tw.evaluate(compute()));
    });
    find("#profile").replaceChildren(profileTable(profile));
    find("#findings").hidden = false;
    panel.say(`The expression ran as ${count(profile.totals.calls / RUNS, "kernel")}.`);
  }

  panel.onSubmit(inspect);
  void panel.runInTurn(inspect);
}
