// The panel that runs the visitor's ONNX file, and shows its inputs, outputs and timing.
import type * as tw from "tenweft";

import { element, find, row, setTerms, setText } from "../ui/dom.js";
import { onFiles, pathOf } from "../ui/files.js";
import { count, duration, fileSize, messageOf } from "../ui/format.js";
import { inTurn, Panel } from "../ui/panel.js";
import { profileTable } from "../ui/profile.js";
import { InputForm, typeOf } from "./inputs.js";
import { measure, type Measurement } from "./measure.js";
import { isModel, MissingData, openModel } from "./open.js";

const SAMPLE = "digits.onnx";

function showResults({ outputs }: tw.onnx.Model, measured?: Measurement): void {
  find("#outputs").replaceChildren(...outputs.map(({ name, dtype, shape }, i) =>
    row([name, typeOf(dtype, measured?.outputs[i].shape ?? shape), measured?.outputs[i].values ?? ""])));
  find("#kernels").replaceChildren(measured ? profileTable(measured.profile) : "");
  setTerms(find("#timing"), !measured ? [] : [
    [`Median of ${count(measured.runs, "run")}`, duration(measured.medianMs)],
    ["First run", duration(measured.firstMs)],
    ["Kernels a run", measured.profile.totals.calls.toLocaleString("en")],
  ]);
}

async function downloadSample(signal: AbortSignal): Promise<File> {
  const response = await fetch(SAMPLE, { signal });
  if (!response.ok) throw new Error(`The server answered ${response.status} for ${SAMPLE}.`);
  return new File([await response.blob()], SAMPLE);
}

class Workbench {
  readonly picker = new Panel(find("#onnx .loader"));
  readonly runner = new Panel(find("#onnx .work"));
  readonly #menu = find<HTMLSelectElement>("#which select");
  #files: File[] = [];
  #models: File[] = [];
  #lacksData = false;
  #loaded: { model: tw.onnx.Model; form: InputForm } | undefined;

  /** Files with no model among them join a model that waits for its data. */
  async take(files: File[], signal: AbortSignal): Promise<void> {
    // By code point, model.onnx comes before its variants.
    const models = files.filter(isModel).sort((a, b) => (pathOf(a) < pathOf(b) ? -1 : 1));
    if (this.#lacksData && !models.length) {
      this.#files.push(...files);
    } else {
      if (!models.length && files.length > 1) throw new Error(`None of these ${files.length} files ends in .onnx.`);
      [this.#files, this.#models] = [files, models.length ? models : files];
      this.#menu.replaceChildren(...this.#models.map((file) => element("option", [pathOf(file)])));
      find("#which").hidden = this.#models.length < 2;
    }
    await this.load(signal);
  }

  /** Loads the model that the menu names, and starts its first runs. */
  async load(signal: AbortSignal): Promise<void> {
    const file = this.#models[this.#menu.selectedIndex];
    await this.#unload();
    const start = performance.now();
    let bytes = 0;
    const onProgress = (done: number) => this.picker.say(`Loading ${file.name}: ${fileSize((bytes = done))}`);
    const model = await openModel(file, this.#files, { signal, onProgress }).catch((error) => {
      this.#lacksData = error instanceof MissingData;
      throw error;
    });
    this.picker.say(`Loaded ${fileSize(bytes)} in ${duration(performance.now() - start)}.`);
    const form = new InputForm(model.inputs);
    this.#loaded = { model, form };
    setText("#model-name", pathOf(file));
    find("#inputs").replaceChildren(...form.rows());
    find("#sizes").replaceChildren(...form.fields());
    this.runner.root.hidden = false;
    void this.runner.runInTurn((signal) => this.run(signal));
  }

  async #unload(): Promise<void> {
    this.runner.stop();
    this.runner.root.hidden = true;
    this.#lacksData = false;
    await inTurn(() => this.#loaded?.model.dispose());
    this.#loaded = undefined;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { model, form } = this.#loaded!;
    showResults(model);
    const inputs = form.values();
    this.runner.say("Running…");
    const measured = await measure(model, inputs, signal).catch((cause) => {
      throw new Error(`The model does not run with these sizes and values: ${messageOf(cause)}`, { cause });
    });
    showResults(model, measured);
    this.runner.say(`A run takes ${duration(measured.medianMs)}, with its upload and its read.`);
  }
}

export function startOnnx(): void {
  const bench = new Workbench();
  const { picker, runner } = bench;
  onFiles(picker, (files, signal) => bench.take(files, signal));
  find("#sample").addEventListener("click", () => picker.run(async (signal) => bench.take([await downloadSample(signal)], signal)));
  find("#which button").addEventListener("click", () => picker.run((signal) => bench.load(signal)));
  runner.onSubmit((signal) => bench.run(signal));
}
