import type { ByType } from "../../../../schema/by-type.js";
import type { TypeRules } from "../../../../schema/rules/rules.js";
import { appsRules } from "./apps.js";
import { batchRules } from "./batch.js";
import { podRules } from "./pods/index.js";

/** What the server asks of the content of built-in kinds. */
export const builtInRules: ByType<TypeRules> = new Map([appsRules, batchRules, podRules].flat());
