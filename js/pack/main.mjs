// The last step of the WebAssembly build: node js/pack/main.mjs FILE packs the file in place.
import { readFileSync, writeFileSync } from "node:fs";
import { pack } from "./pack.mjs";

const path = process.argv[2];
const packed = pack(readFileSync(path));
await WebAssembly.compile(packed); // It throws if the module is not valid.
writeFileSync(path, packed);
