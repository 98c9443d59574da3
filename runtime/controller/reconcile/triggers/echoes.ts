import { withManagedFields } from "../../../cache/managed-fields.js";
import type { Cached } from "../../../meta/views.js";
import { deepEqual, type Fields } from "../../../util/json.js";
import { Recent } from "../../../util/recent.js";
import type { Change } from "../../predicates.js";
import { hasStatusSubresource } from "../reads/scopes.js";
import { NO_OBJECTS_VERSION } from "../writes/precondition.js";
import type { Written } from "../writes/run-writer.js";

/** A step from one version of an object to the next, which one of our writes is proven to have made. */
interface Step {
  readonly from: string;
  /** False where it is no news only if it left all but the status alone. */
  readonly muted: boolean;
}

/** A later event costs one needless reconcile. */
const REMEMBER_MS = 30_000;

/**
 * Recognises the events that a key's own reconcile caused, and that must not run it again. An event
 * is one only if our writes lead from its old version to its new one, with no gap.
 */
export class Echoes {
  readonly #steps = new Recent<Step>(REMEMBER_MS);

  /** Notes a write of `key`'s reconcile. Unless it is `muted`, only a change of status is no news. */
  remember(key: string, write: Written, muted: boolean): void {
    const { uid, from, to, resource, subresource } = write;
    if (!uid || !from || !to || from === to) return;
    muted ||= subresource === "status";
    if (muted || (!hasStatusSubresource(resource) && from !== NO_OBJECTS_VERSION))
      this.#steps.set(stepId(key, uid, to), { from, muted });
  }

  isEcho(key: string, change: Change): boolean {
    if (change.type === "delete" || change.type === "resync") return false;
    const { uid, resourceVersion } = change.object.metadata;
    const previous = change.type === "update" ? change.previous : undefined;
    const start = previous?.metadata.resourceVersion ?? NO_OBJECTS_VERSION;
    let [version, muted] = [resourceVersion, true];
    do {
      const step = this.#steps.get(stepId(key, uid, version));
      if (!step) return false;
      version = step.from;
      muted &&= step.muted;
    } while (version !== start);
    return (
      muted || (!!previous && deepEqual(withoutStatus(previous), withoutStatus(change.object)))
    );
  }
}

/** Joining gives one flat string, where a template would keep its parts too. */
function stepId(key: string, uid: string, version: string): string {
  return [key, uid, version].join(" ");
}

/** Where status is no subresource, writing it also raises the generation. */
function withoutStatus(object: Cached): Fields {
  const bookkeeping = { resourceVersion: 0, generation: 0, managedFields: 0 };
  return {
    ...object,
    status: 0,
    metadata: { ...withManagedFields(object.metadata, 0), ...bookkeeping },
  };
}
