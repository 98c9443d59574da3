import type { Api } from "./api.js";

/** Kubernetes takes 10,000 levels, but the code that walks an object would run out of stack. */
const MAX_DEPTH = 2048;

/** Throws if a value is nested too deeply to be worked on. */
export function checkDepth(api: Api, value: unknown): void {
  if (isDeeperThan(MAX_DEPTH, value))
    throw api.notImplemented(`objects that are nested more than ${MAX_DEPTH} levels deep`);
}

/** Whether a value has more than so many levels of objects and lists. */
function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (levels === 0) return true;
  for (const each of Array.isArray(value) ? value : Object.values(value))
    if (isDeeperThan(levels - 1, each)) return true;
  return false;
}
