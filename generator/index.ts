export { InputError } from "../runtime/manifests/error.js";
export { type Config, defineConfig } from "./config.js";
export { generate, type GenerateOptions, type GenerateResult } from "./generate.js";
