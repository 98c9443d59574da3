export { chartController } from "./controller.js";
export { ChartError } from "./errors.js";
export type { ChartOptions, HelmOptions } from "./options.js";
