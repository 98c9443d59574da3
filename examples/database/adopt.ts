import { type Apply, matchesSelector, type ObjectOf, type Resource } from "kubeloom";
import type { ApplyOwnedOptions, CachedOf, ReconcileContext } from "kubeloom/controller";
import type { databases } from "../../generated/database/db.example.com/v1/index.js";
import { managed } from "./children.js";

/**
 * `applyOwned`, which adopts only an object that has our label. What a deleted Database left behind
 * has it, and so has what a backup restored. An application's own Service of that name has not.
 */
export async function applyChild<Kind extends Resource>(
  context: ReconcileContext<typeof databases>,
  kind: Kind,
  child: Apply<ObjectOf<Kind>>,
  options?: ApplyOwnedOptions,
): Promise<CachedOf<Kind>> {
  const found = await context.get<Resource>(kind, child.metadata.name ?? "");
  const adopt = matchesSelector(managed, found?.metadata.labels);
  return context.applyOwned(kind, child, { ...options, adopt });
}
