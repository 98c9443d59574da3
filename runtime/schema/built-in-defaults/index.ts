import type { ByType } from "../by-type.js";
import { appsDefaults } from "./apps.js";
import { batchDefaults } from "./batch.js";
import type { TypeDefaults } from "./defaults.js";
import { podDefaults } from "./pods.js";

/** What the server fills in as it decodes a built-in kind, beyond the defaults in its schema. */
export const builtInDefaults: ByType<TypeDefaults> = new Map(
  [appsDefaults, batchDefaults, podDefaults].flat(),
);
