import { deepEqual } from "../../util/json.js";
import { joinKey } from "../../meta/keys.js";
import type { UnknownObject } from "../../meta/object.js";
import type { Target } from "../api.js";
import { modified, notFound } from "../status.js";
import { atRevision } from "../storage/storage.js";

/** An object at the target's version, and as storage holds it. A write over it fails if it is outdated. */
export interface Found {
  readonly object: UnknownObject;
  readonly stored: UnknownObject;
}

/** Someone else wrote an object after it was read, or created it first. */
export class LostRace extends Error {}

/** Each lost race is someone else's progress, so this only stops a storage that never accepts a write. */
const MAX_ATTEMPTS = 1000;

/** Runs work that reads and then writes, again for as long as it loses the race. */
export async function retrying<T extends Target, R>(
  target: T,
  attempt: (target: T) => Promise<R>,
): Promise<R> {
  for (let count = 1; ; count++) {
    try {
      return await attempt(target);
    } catch (error) {
      if (!(error instanceof LostRace)) throw error;
      if (count === MAX_ATTEMPTS) throw modified(target.kind.resource, target.name);
    }
  }
}

function found({ api, kind }: Target, stored: UnknownObject): Found {
  return { object: kind.convert(api.catalog.read(stored)), stored };
}

/** The target's object, if it exists. */
export async function find(target: Target): Promise<Found | undefined> {
  const { api, kind, namespace, name } = target;
  const stored = await api.storageOf(kind).get(joinKey(namespace, name));
  return stored && found(target, stored);
}

/** The target's object. Rejects with a 404. */
export async function load(target: Target): Promise<Found> {
  const current = await find(target);
  if (current) return current;
  throw notFound(target.kind.resource, target.name);
}

/** Stores an object in place of `old`, unless nothing changed, or as a new one. Rejects with `LostRace`. */
export async function save(target: Target, object: UnknownObject, old?: Found): Promise<Found> {
  const next = target.api.catalog.toStored(target.kind, object);
  if (old && deepEqual(next, old.stored)) return old;
  const revision = await write(target, old, next);
  return found(target, revision ? atRevision(next, revision) : next);
}

/** Takes an object out of storage, and gives the revision of that. Rejects with `LostRace`. */
export function erase(target: Target, old: Found): Promise<number | undefined> {
  return write(target, old, undefined);
}

async function write(
  target: Target,
  old?: Found,
  next?: UnknownObject,
): Promise<number | undefined> {
  const { api, kind, namespace, name, dryRun } = target;
  if (dryRun) return undefined;
  const expected = old && Number(old.stored.metadata.resourceVersion);
  const revision = await api.storageOf(kind).write(joinKey(namespace, name), expected, next);
  if (revision) return revision;
  throw new LostRace();
}
