// Gets a panel its model, when the visitor asks: from the hub, or from their own files.
import { find, hide } from "../ui/dom.js";
import { onFiles, pathOf } from "../ui/files.js";
import { duration, fileSize, messageOf } from "../ui/format.js";
import { inTurn, Panel } from "../ui/panel.js";

/** The address of the Hugging Face hub or of a mirror, which the build fills in. */
declare const HUB: string;

/** A model on the hub. Its revision is fixed, so that the size that is shown stays true. */
export interface Offer {
  name: string;
  repository: string;
  revision: string;
  bytes: number;
}

export interface Hooks {
  signal: AbortSignal;
  onProgress(done: number, total: number | undefined): void;
}

export type Open<Model> = (from: URL | File[], hooks: Hooks) => Promise<Model>;

function nameOf(files: File[]): string {
  const named = files.find(({ name, webkitRelativePath }) => webkitRelativePath || /\.(gguf|onnx|safetensors)$/.test(name));
  return pathOf(named ?? files[0]).split("/")[0];
}

export class Loader<Model extends { dispose(): void }> {
  readonly #panel: Panel;
  #model: Model | undefined;

  /** `user` is the panel that runs the model. `onChange` hears of each new one. */
  constructor(readonly user: Panel, offer: Offer, readonly open: Open<Model>, readonly onChange: () => void) {
    const root = find(".loader", user.root.parentElement!);
    root.append(find<HTMLTemplateElement>("#loader").content.cloneNode(true));
    this.#panel = new Panel(root);
    const download = this.#panel.find(".primary");
    download.textContent = `Download ${offer.name} (${fileSize(offer.bytes)})`;
    download.addEventListener("click", () => this.#panel.run(async (signal) => {
      await this.#download(offer, signal);
      hide(download, user.find(".primary"));
    }));
    onFiles(this.#panel, async (files, signal) => {
      await this.#load(files, nameOf(files), signal);
      download.hidden = false;
    });
  }

  get model(): Model {
    if (this.#model) return this.#model;
    throw new Error(this.#panel.root.matches(".busy") ? "The model is still loading." : "Download the model first, or choose one of your own.");
  }

  async #download({ name, repository, revision }: Offer, signal: AbortSignal): Promise<void> {
    const folder = new URL(`${HUB}/${repository}/resolve/${revision}/`);
    await this.#load(folder, name, signal).catch((cause) => {
      throw new Error(`${name} did not load from ${folder.host}: ${messageOf(cause)}. Try again, or choose a copy on this device.`, { cause });
    });
  }

  async #load(from: URL | File[], name: string, signal: AbortSignal): Promise<void> {
    const panel = this.#panel;
    const progress = panel.find<HTMLProgressElement>("progress");
    const start = performance.now();
    progress.removeAttribute("value");
    panel.say(`Loading ${name}…`);
    const model = await this.open(from, {
      signal,
      onProgress(done, total) {
        if (total) progress.value = done / total;
        panel.say(`Loading ${name}: ${fileSize(done)}${total ? ` of ${fileSize(total)}` : ""}`);
      },
    });
    const ms = performance.now() - start;
    await this.#replace(model);
    panel.say(`${name} is ready. It loaded in ${duration(ms)}.`);
  }

  /** The old model may be at work. */
  async #replace(model: Model): Promise<void> {
    this.user.stop();
    await inTurn(() => {
      this.#model?.dispose();
      this.#model = model;
      this.user.find(".error").textContent = "";
      this.onChange();
    });
  }
}
