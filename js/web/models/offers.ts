// The models that the page offers to download.
import * as tw from "tenweft";

/** The address of the Hugging Face hub or of a mirror, which the build fills in. */
declare const HUB: string;

export interface Offer {
  name: string;
  repository: string;
  /** Fixed, so that `bytes` stays true. */
  revision: string;
  /** The large file, which comes last. */
  weights: string;
  bytes: number;
}

export const SMOLLM2: Offer = {
  name: "SmolLM2",
  repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
  revision: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
  weights: "model.safetensors",
  bytes: 271_170_000,
};

export const MINILM: Offer = {
  name: "MiniLM",
  repository: "Xenova/all-MiniLM-L6-v2",
  revision: "751bff37182d3f1213fa05d7196b954e230abad9",
  weights: "onnx/model.onnx",
  bytes: 91_100_000,
};

export const folderOf = ({ repository, revision }: Offer) => new URL(`${HUB}/${repository}/resolve/${revision}/`);

export async function isKept(offer: Offer): Promise<boolean> {
  const { href } = new URL(offer.weights, folderOf(offer));
  return (await tw.cache.list()).some(({ url }) => url === href);
}
