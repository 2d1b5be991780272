import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const webgpu = { GPUBufferUsage: "readonly", GPUMapMode: "readonly", GPUShaderStage: "readonly" };

export default typescript.config(
  { ignores: ["**/build/", "**/dist/"] },
  js.configs.recommended,
  typescript.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, ...globals.node, ...webgpu } } },
);
