import type { ObjectType } from "../../schema/object-type.js";
import type { Target, Write } from "../api.js";
import { badRequest } from "../status.js";

/** A write's object once mutating admission has seen it. Each change is pruned and defaulted. */
export async function mutate<W extends Write>(
  target: Target,
  write: W,
  type: ObjectType,
): Promise<W["object"]> {
  let { object } = write;
  for (const admission of target.api.admission) {
    const pending = admission.mutate?.(
      target,
      object === write.object ? write : ({ ...write, object } as Write),
    );
    // Most admission has nothing to wait for, and every write passes here.
    const changed = pending && (await pending);
    if (!changed || !object) continue;
    object = type.decode(changed, [], (why) => badRequest(`admission spoilt the object: ${why}`));
    const { name, namespace = "" } = object.metadata;
    if (namespace !== target.namespace || (target.name && name !== target.name))
      throw badRequest("admission may not change the namespace or name of the request");
  }
  return object as W["object"];
}

/** Rejects if validating admission refuses a write. */
export async function approve(target: Target, write: Write): Promise<void> {
  for (const admission of target.api.admission) {
    const pending = admission.validate?.(target, write);
    if (pending) await pending;
  }
}
