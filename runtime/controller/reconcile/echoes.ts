import type { ObservedWrite } from "../../client/observer.js";
import { deepEqual, type Fields, getField, isObject } from "../../util/json.js";
import type { Cached, Stored } from "../../meta/views.js";
import type { Change } from "../predicates.js";
import { hasStatusSubresource } from "./lookup.js";

/** What is remembered of a write until its event has come. */
interface Echo {
  /** Whatever it changed is no news, as when the reconcile failed and will be retried anyway. */
  readonly muted: boolean;
  /** The body of a patch or an apply, to tell whether it changed anything. */
  readonly patch: string | undefined;
  readonly applied: boolean;
}

/** A write is remembered for this long at least. A later event costs one needless reconcile. */
const MEMORY_MS = 30_000;

/** Recognises the events that a key's own reconcile caused, and that must not run it again. */
export class Echoes {
  #recent = new Map<string, Echo>();
  #older = new Map<string, Echo>();
  #recentSince = performance.now();

  /** Notes a write of `key`'s reconcile. Unless it is `muted`, only a change of status is an echo. */
  remember(key: string, write: ObservedWrite, muted: boolean): void {
    const { verb, resource, subresource, body } = write;
    const result = write.result as Partial<Stored> | undefined;
    if (!result?.metadata?.uid) return;
    const mayWriteStatus =
      subresource === "status" || (!hasStatusSubresource(resource) && "status" in result);
    if (!muted && !mayWriteStatus) return;
    if (performance.now() - this.#recentSince > MEMORY_MS) {
      this.#older = this.#recent;
      this.#recent = new Map();
      this.#recentSince = performance.now();
    }
    const id = idOf(key, result as Stored);
    // A second write with the same version changed nothing.
    if (this.#find(id)) return;
    const applied = verb === "apply";
    const patch = applied || verb === "patch" ? body : undefined;
    // After a relist, the event of a status write can carry someone else's edit too.
    this.#recent.set(id, { muted: muted && subresource !== "status", applied, patch });
  }

  isEcho(key: string, change: Change): boolean {
    if (change.type === "delete" || change.type === "resync") return false;
    const echo = this.#find(idOf(key, change.object));
    if (!echo) return false;
    if (change.type !== "update") return echo.muted;
    const { previous, object } = change;
    const patch = patchOf(echo);
    if (patch) {
      const [before, after] = [previous, object].map((each) => (each as Fields).status);
      // An apply also changes status by leaving out what the one before it had.
      const earlier = echo.applied ? patchOf(this.#find(idOf(key, previous)))?.status : undefined;
      const drops = earlier !== undefined && !holds(after, earlier, true);
      // A patch that changes nothing is answered with the version of someone else's write.
      if (!drops && holds(previous, patch, echo.applied)) return false;
      const patches = drops ? [patch.status, earlier] : [patch.status];
      if (!echo.muted && !explains(patches, before, after, echo.applied)) return false;
    }
    return echo.muted || deepEqual(withoutStatus(previous), withoutStatus(object));
  }

  #find(id: string): Echo | undefined {
    return this.#recent.get(id) ?? this.#older.get(id);
  }
}

function idOf(key: string, { metadata }: Cached): string {
  return `${key} ${metadata.uid} ${metadata.resourceVersion}`;
}

/** Nothing for a JSON Patch, which is a list. */
function patchOf(echo: Echo | undefined): Fields | undefined {
  const patch: unknown = echo?.patch && JSON.parse(echo.patch);
  return isObject(patch) ? patch : undefined;
}

/** Where status is no subresource, writing it also raises the generation. */
function withoutStatus(object: Cached): Fields {
  const bookkeeping = { resourceVersion: 0, generation: 0, managedFields: 0 };
  return { ...object, status: 0, metadata: { ...object.metadata, ...bookkeeping } };
}

/** Whether a value already has all that a patch sets. An applied list may have others' items too. */
function holds(value: unknown, patch: unknown, applied: boolean): boolean {
  if (patch === null) return value === undefined || value === null;
  if (isObject(patch) && isObject(value))
    return Object.keys(patch).every((key) => holds(getField(value, key), patch[key], applied));
  if (applied && Array.isArray(patch) && Array.isArray(value))
    return patch.every((item) => value.some((each) => holds(each, item, applied)));
  return deepEqual(value, patch);
}

/** Whether some patches mention every field that differs. An apply also removes fields by leaving them out. */
function explains(patches: unknown[], before: unknown, after: unknown, applied: boolean): boolean {
  if (deepEqual(before, after) || (applied && after === undefined)) return true;
  const objects = patches.filter(isObject);
  if (objects.length === 0 || !isObject(after)) return patches.some((each) => each !== undefined);
  const old = isObject(before) ? before : {};
  return Object.keys({ ...old, ...after }).every((key) => {
    const parts = objects.map((each) => getField(each, key));
    return explains(parts, getField(old, key), getField(after, key), applied);
  });
}
