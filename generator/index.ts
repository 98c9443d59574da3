export { InputError } from "../runtime/meta/reading/error.js";
export { type Config, defineConfig } from "./config.js";
export type { ImportExtension } from "./emit/text.js";
export { generate, type GenerateOptions, type GenerateResult } from "./generate.js";
