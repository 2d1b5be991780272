// From a picture to its likeliest labels.
import { checked, checkMethods, fields, SIGNAL } from "../core/arguments.js";
import { MODEL_SOURCE } from "../llm/folder.js";
import { current, type Context } from "../runtime/context.js";
import { keep, Resource } from "../tensor/resource.js";
import { adopt, Tensor } from "../tensor/tensor.js";
import { POSITIVE } from "./embedder.js";
import { runJob } from "./job.js";
import { openTask, TASK_OPTIONS, type TaskOptions, type TaskSource } from "./open.js";
import { decode, PICTURE, type Picture } from "./picture.js";

export interface Label {
  label: string;
  score: number;
}

/** Scores a picture's labels. No scope owns one. */
export class ImageClassifier extends Resource {
  readonly labels: readonly string[];

  /** @internal Made by `imageClassifier`. */
  constructor(context: Context, handle: number) {
    super(context, handle, "task_close");
    const labels: string[] = (this.labels = []);
    for (let at; (at = context.call("classifier_label", handle, labels.length));) labels.push(context.text(at));
  }

  /** The likeliest labels, the likeliest first: five by default. */
  async classify(picture: Picture, { topK = 5, signal }: { topK?: number; signal?: AbortSignal } = {}): Promise<Label[]> {
    const result = await this.scores(picture, { signal });
    const scores = await result.read().finally(() => result.dispose());
    return this.labels.map((label, i) => ({ label, score: scores[i] })).sort((a, b) => b.score - a.score).slice(0, topK);
  }

  /** The score of each of `labels`. No scope owns it. */
  async scores(picture: Picture, { signal }: { signal?: AbortSignal } = {}): Promise<Tensor> {
    return (await runJob(this.context, await this.#call("classify", picture), signal))[0];
  }

  /** What the model sees: f32 [3, height, width], resized, cropped and normalised. No scope owns it. */
  async pixels(picture: Picture): Promise<Tensor> {
    return keep(adopt(this.context, await this.#call("classifier_pixels", picture)));
  }

  async #call(name: string, picture: Picture): Promise<number> {
    const { context } = this;
    if (picture instanceof Tensor) return context.call(name, this.handle, picture.handle);
    const bytes = await decode(picture, context);
    try {
      return context.call(name, this.handle, bytes.handle);
    } finally {
      bytes.dispose();
    }
  }
}

checkMethods(ImageClassifier, {
  classify: { picture: PICTURE, "options?": fields({ topK: POSITIVE, signal: SIGNAL }) },
  scores: { picture: PICTURE, "options?": fields({ signal: SIGNAL }) },
  pixels: { picture: PICTURE },
});

/** Opens an image classifier from a folder, or by its name on the hub. */
export const imageClassifier = checked("tasks.imageClassifier", { from: MODEL_SOURCE, "options?": fields(TASK_OPTIONS) },
  async (from: TaskSource, options: TaskOptions = {}): Promise<ImageClassifier> => {
    const { context = current() } = options;
    return new ImageClassifier(context, await openTask(context, from, options, (folder) => context.call("classifier_open", folder)));
  });
