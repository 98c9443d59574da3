import { createRequire } from "node:module";
import { dirname } from "node:path";

const require = createRequire(import.meta.url);

/** The folder of the kubeloom that is running. */
export const ownFolder: string = dirname(require.resolve("kubeloom/package.json"));

/** Its package.json. */
export const ownManifest = require("kubeloom/package.json") as {
  readonly version: string;
  readonly files: readonly string[];
  readonly exports: Readonly<Record<string, unknown>>;
};
