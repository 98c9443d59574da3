import { randomInt, randomUUID } from "node:crypto";
import type { UnknownObject } from "../../meta/object.js";
import { timestamp } from "../../meta/time.js";
import { asStored } from "../../schema/go-struct.js";
import { withValueAt } from "../../schema/json.js";
import type { Target } from "../api.js";
import { alreadyExists, unexplained } from "../status.js";
import { approve, mutate } from "./admission.js";
import { find, LostRace, save } from "./stored.js";
import { validate } from "./validate.js";

const SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH = 5;
const MAX_PREFIX_LENGTH = 63 - SUFFIX_LENGTH;

/** Admits, checks and stores a new object. */
export async function createObject(target: Target, given: UnknownObject): Promise<UnknownObject> {
  const { kind, dryRun } = target;
  const admitted = await mutate(target, { operation: "CREATE", object: given }, kind.type);
  const object = prepareNew(target, target.api.allocate?.(target, admitted) ?? admitted);
  validate(target, object);
  const named = { ...target, name: object.metadata.name ?? "" };
  await approve(named, { operation: "CREATE", object });
  if (Number(object.metadata.resourceVersion) > 0 && !dryRun) {
    throw unexplained("resourceVersion should not be set on objects to be created");
  }
  // The name is nearly always free, so asking first would double the trips to storage.
  const saved = await save(named, object).catch((error: unknown) => {
    if (!(error instanceof LostRace)) throw error;
  });
  const existing = saved && !dryRun ? undefined : await find(named);
  if (saved && !existing) return saved.object;
  // Another attempt finds another name, or turns an apply or an update to the object that is now there.
  if (!existing || target.name || !admitted.metadata.name) throw new LostRace();
  throw alreadyExists(kind.resource, existing.object.metadata);
}

/** A new object with what the server sets: a generated name, its identity and its first status. */
export function prepareNew({ kind }: Target, given: UnknownObject): UnknownObject {
  const { strategy, type } = kind;
  const { selfLink: _link, ...metadata } = given.metadata;
  if (!metadata.name && metadata.generateName) {
    const letter = (): string => SUFFIX_LETTERS.charAt(randomInt(SUFFIX_LETTERS.length));
    const suffix = Array.from({ length: SUFFIX_LENGTH }, letter).join("");
    metadata.name = metadata.generateName.slice(0, MAX_PREFIX_LENGTH) + suffix;
  }
  metadata.uid = randomUUID();
  metadata.creationTimestamp = timestamp();
  if (strategy.desiredState) metadata.generation = 1;

  let object = { ...asStored(given, type.node), metadata };
  if (kind.subresource("status") && !strategy.createsStatus)
    object = withValueAt(object, ["status"], type.custom ? undefined : type.decode({}).status);
  return strategy.prepare?.(object, undefined) ?? object;
}
