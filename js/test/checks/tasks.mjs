// The embedder and the image classifier: what the JavaScript layer adds. The Python tests check the rest.
import * as tw from "../../dist/index.js";
import { fails, holds, same } from "./expect.mjs";
import { classifierFolder, embedderFolder, MAX_POOLING, png } from "./task_files.mjs";

/** As the files of a folder that a user has chosen. */
const chosen = (folder) => Object.entries(folder).map(([path, bytes]) =>
  Object.defineProperty(new File([bytes], path.split("/").pop()), "webkitRelativePath", { value: `model/${path}` }));

const AS_THEY_ARE = { do_resize: false, do_rescale: false, do_normalize: false };

export const tasks = {
  async "an embedder keeps the order of many texts"() {
    const embedder = await tw.tasks.embedder(chosen(embedderFolder()));
    same([embedder.width, embedder.normalizes], [2, true]);
    const { vectors, tokens } = await embedder.embed(Array.from({ length: 900 }, (_, i) => ["a", "a b ".repeat(60), "b c"][i % 3]));
    same([vectors.shape, tokens], [900, 2, 300 * 123]);
    await holds(vectors, (i) => [1, 0, 0.6, 0.8, 0, 1][i % 6]);
    await fails(() => embedder.embed(["a"], { signal: AbortSignal.abort() }), /abort/);
    const one = (await embedder.embed("b c")).vectors;
    same(one.shape, [2]);
    await holds(one, [0, 1]);
    await fails(() => embedder.embed([1]), /a list of strings/);
  },

  async "an embedder follows its folder's modules"() {
    const embedder = await tw.tasks.embedder(chosen({ ...embedderFolder(), ...MAX_POOLING }));
    const pending = embedder.embed(["a a", "c"], { promptName: "query" });
    await fails(() => embedder.embed(["a"], { promptName: "other" }), /no prompt named/);
    embedder.dispose();
    await holds((await pending).vectors, [3, 4, 0, 4]);
    await fails(() => tw.tasks.embedder(chosen(embedderFolder()), { variant: "q4" }), /no .model_q4\.onnx/);
  },

  async "a classifier gives the likeliest labels"() {
    const classifier = await tw.tasks.imageClassifier(chosen(classifierFolder()));
    const picture = { width: 1, height: 1, data: Uint8Array.of(0, 255, 51) };
    const labels = await classifier.classify(picture, { topK: 2 });
    same(labels.map(({ label }) => label), ["green", "blue"]);
    same(labels[0].score.toFixed(4), (Math.E / (Math.E + Math.exp(-1) + Math.exp(-0.6))).toFixed(4));
    same((await (await classifier.scores(picture)).read())[1], labels[0].score);
    await fails(() => classifier.classify(picture, { signal: AbortSignal.abort() }), /abort/);
    same((await classifier.classify(tw.tensor(Uint8Array.of(9, 0, 0), { shape: [1, 1, 3] })))[0].label, "red");
    await fails(() => tw.tasks.imageClassifier(chosen(classifierFolder({ do_pad: true }))), /do_pad.*not supported/);
  },
};

export const pictures = {
  async "the browser's pictures come upright, and keep the colours under their alpha"() {
    const classifier = await tw.tasks.imageClassifier(chosen(classifierFolder(AS_THEY_ARE)));
    for (const [turned, ...alphas] of [[true, 255, 255], [true, 1, 3], [false, 0, 3]]) {
      const rgba = [10, 20, 30, alphas[0], 200, 150, 100, alphas[1]];
      const blob = await png(rgba, turned);
      const image = Object.assign(new Image(), { src: URL.createObjectURL(blob) });
      const data = new ImageData(Uint8ClampedArray.from(rgba), 1);
      const canvas = new OffscreenCanvas(1, 2);
      canvas.getContext("2d").putImageData(data, 0, 0);
      for (const picture of [blob, image, data, await createImageBitmap(blob, { premultiplyAlpha: "none" }), ...(alphas[0] === 255 ? [canvas] : [])]) {
        const pixels = await classifier.pixels(picture);
        same(pixels.shape, [3, 2, 1]);
        await holds(pixels, [10, 200, 20, 150, 30, 100]);
      }
    }
    await fails(() => classifier.classify(new File(["no picture"], "holiday.png")), /cannot read "holiday.png"/);
  },
};
