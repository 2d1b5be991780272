// Opens the device and starts the panels.
import * as tw from "tenweft";

import { showAdapter } from "./panels/adapter.js";
import { startBenchmarks } from "./panels/benchmarks.js";
import { find, messageOf, setText } from "./dom.js";
import { startInspector } from "./panels/inspector.js";
import { startTraining } from "./panels/training.js";

try {
  const context = await tw.init({ device: new URLSearchParams(location.search).has("gpu") ? "gpu" : "auto" });
  const slow = context.info.kind === "software" || context.backend === "cpu";
  showAdapter(context);
  startTraining(slow);
  startBenchmarks(context, slow);
  startInspector(context);
  find("#inspect").click();
} catch (error) {
  setText("#status", `Could not start: ${messageOf(error)}`);
}
