// Opens the device and starts the panels.
import * as tw from "tenweft";

import { startTraining } from "./digits/training.js";
import { startChat } from "./models/chat.js";
import { startSearch } from "./models/search.js";
import { startOnnx } from "./onnx/panel.js";
import { startBenchmarks } from "./panels/benchmarks.js";
import { showDevice } from "./panels/device.js";
import { startInspector } from "./panels/inspector.js";
import { find } from "./ui/dom.js";
import { allowDrops } from "./ui/files.js";

export async function start(wasm: ArrayBuffer): Promise<tw.Context> {
  const query = new URLSearchParams(location.search);
  const context = await tw.init({ wasm, device: (["gpu", "cpu"] as const).find((name) => query.has(name)) ?? "auto" });
  const slow = context.info.kind === "software" || context.backend === "cpu";
  showDevice(context);
  allowDrops();
  startChat();
  startSearch();
  startOnnx();
  startTraining(slow);
  startBenchmarks(context, slow);
  startInspector(context);
  find("main").inert = false;
  return context;
}
