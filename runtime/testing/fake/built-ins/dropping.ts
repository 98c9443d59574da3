import type { Strategy } from "../../../apiserver/kinds/strategy.js";
import { isEmpty, withValueAt } from "../../../schema/json.js";
import type { Fields } from "../../../util/json.js";

/** A value without what is at a path, where `*` is each item of a list. It is the same value if nothing is there. */
export function withoutPath(value: unknown, [step, ...rest]: readonly string[]): unknown {
  if (step === undefined) return undefined;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => withoutPath(item, rest));
    return items.every((item, i) => item === value[i]) ? value : items;
  }
  const before = (value as Fields)[step];
  const after = withoutPath(before, rest);
  if (after === before) return value;
  // A `lifecycle` that held only a signal goes with it.
  return withValueAt(value, [step], step === "lifecycle" && isEmpty(after) ? undefined : after);
}

/**
 * The strategy of a kind with fields that the server takes and does not keep, mostly as their
 * feature is off by default.
 */
export function dropping(...paths: string[]): Strategy {
  const all = paths.map((path) => path.split("."));
  return { prepare: (object) => all.reduce<unknown>(withoutPath, object) as typeof object };
}
