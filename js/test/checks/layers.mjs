// Resizing, sampling, padding, norms and losses: each kernel's shader, and the options' way to C.
import * as tw from "../../dist/index.js";
import { fails, holds, same, series } from "./expect.mjs";

const { nn } = tw;
const shaped = (values, ...shape) => tw.tensor(values, { shape });

export const layers = {
  async "interpolate takes a size or a factor"() {
    const x = shaped([0, 4, 8, 12], 1, 1, 2, 2);
    await holds(nn.interpolate(x, { size: [1, 4], mode: "bilinear" }), [4, 5, 7, 8]);
    await holds(nn.interpolate(x.cast("u8"), { size: [1, 3], mode: "bilinear", alignCorners: true }), [0, 2, 4]);
    await holds(nn.interpolate(x, { scaleFactor: [0.5, 2], mode: "nearest-exact" }), [8, 8, 12, 12]);
    await holds(nn.interpolate(tw.ones([1, 3, 40, 40]), { scaleFactor: 0.1, mode: "bicubic", antialias: true }), () => 1);
    await holds(nn.adaptiveAvgPool2d(x, [1, 3]), [4, 6, 8]);
    await fails(() => nn.interpolate(x, { size: 2, mode: "lanczos" }), /mode must be/);
    await fails(() => nn.interpolate(x, { size: 2, scaleFactor: 2 }), /not both/);
  },

  async "gridSample reads points"() {
    const [x, grid] = [shaped([0, 4, 8, 12], 1, 1, 2, 2), shaped([0, 0, 1, 0.5], 1, 1, 2, 2)];
    await holds(nn.gridSample(x, grid), [6, 6]);
    await holds(nn.gridSample(x, grid, { mode: "nearest", paddingMode: "border" }), [0, 12]);
    await holds(nn.gridSample(x, shaped([3, 1], 1, 1, 1, 2), { mode: "bicubic", paddingMode: "reflection", alignCorners: true }), [8]);
  },

  async "groupNorm of long groups"() {
    for (const length of [1100, 1101]) {
      const x = shaped(series(2 * length, (i) => 100 + 3 * (i % 2)), 1, 2, length);
      await holds(nn.groupNorm(x, 1, { eps: 0 }), (i) => 2 * (i % 2) - 1);
    }
  },

  async "padding, look-ups and losses take their options"() {
    const x = tw.tensor([1, 2, 3]);
    await holds(nn.pad(x, [2, -1], { mode: "reflect" }), [3, 2, 1, 2]);
    await holds(nn.pad(x, [-1, 1], { value: -Infinity }), [2, 3, -Infinity]);
    await holds(nn.normalize(x, { p: Infinity, axes: 0 }), [1 / 3, 2 / 3, 1]);
    await holds(nn.instanceNorm(shaped([1, 3], 1, 1, 2), { eps: 0 }), [-1, 1]);
    same(nn.pixelShuffle(tw.ones([4, 1, 3]), 2).shape, [1, 2, 6]);
    const labels = tw.tensor([1, 0], { dtype: "i32" });
    await holds(nn.oneHot(labels, 2), [0, 1, 1, 0]);
    await holds(tw.grad((weight) => nn.embedding(labels, weight, { paddingIdx: 0 }).sum())(tw.ones([2, 1])), [0, 1]);
    await holds(nn.smoothL1Loss(x, tw.ones([3]), { reduction: "none", beta: 2 }), [0, 0.25, 1]);
    await holds(nn.klDiv(x.neg(), tw.ones([3]), { reduction: "batchmean" }), [2]);
    await holds(nn.binaryCrossEntropyWithLogits(tw.zeros([3]), tw.ones([3]), { posWeight: x }), [2 * Math.LN2]);
  },
};
