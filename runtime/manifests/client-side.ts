import type { ResourceClient } from "../client/resource-client.js";
import { retryOnConflict } from "../client/retry-on-conflict.js";
import type { ManagedFieldsEntry, UnknownObject } from "../meta/object.js";
import type { StatusCause } from "../meta/status.js";
import {
  difference,
  type FieldSet,
  intersection,
  SELF,
  union,
} from "../schema/fields/field-set.js";
import { isApiError } from "../transport/api-error.js";

// A plain `kubectl apply` owns its fields under another name than `kubectl apply --server-side`.
// Unless they are handed over, a field that leaves the manifest stays on the object for good.

/** Where a plain `kubectl apply` keeps a copy of the manifest. */
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

const KUBECTL = "kubectl";
const COPY: FieldSet = { "f:metadata": { "f:annotations": { [`f:${LAST_APPLIED}`]: SELF } } };

/**
 * The entries of plain `kubectl apply`s that `fieldManager` is the successor of. Only kubectl's own
 * name is: any other manager may be applying a part of the object, and must leave the rest.
 */
export function clientSideEntries(
  { apiVersion, metadata }: UnknownObject,
  fieldManager: string | undefined,
): ManagedFieldsEntry[] {
  if (fieldManager !== KUBECTL) return [];
  const entries = metadata.managedFields ?? [];
  // Fields of two versions cannot be joined. This run moves our entry to this version, for the next.
  if (entries.some((entry) => isOurs(entry) && entry.apiVersion !== apiVersion)) return [];
  return entries.filter(
    (entry) =>
      entry.operation === "Update" &&
      entry.apiVersion === apiVersion &&
      intersection(fieldsOf(entry), COPY) &&
      difference(fieldsOf(entry), COPY),
  );
}

/** Hands those entries' fields to the apply that follows. The copy stays, for the next plain apply. */
export async function takeOverClientSide(
  client: ResourceClient<UnknownObject>,
  name: string,
): Promise<void> {
  await retryOnConflict(async () => {
    const object = await client.get(name);
    const { resourceVersion, managedFields: entries = [] } = object.metadata;
    const old = clientSideEntries(object, KUBECTL);
    if (old.length === 0) return;
    const owned = [...old, ...entries.filter(isOurs)].map(fieldsOf).reduce(union);
    const managedFields = [
      ...entries
        .filter((entry) => !isOurs(entry))
        .map((entry) => (old.includes(entry) ? { ...entry, fieldsV1: COPY } : entry)),
      { ...old[0], manager: KUBECTL, operation: "Apply", fieldsV1: difference(owned, COPY) },
    ];
    const patch = { metadata: { resourceVersion, managedFields } };
    await client.patch(name, patch as never, { fieldManager: KUBECTL });
  });
}

/** Whether an apply was refused only for fields that these entries own. */
export function conflictsOnlyWith(error: unknown, entries: readonly ManagedFieldsEntry[]): boolean {
  const causes = isApiError(error, "Conflict") ? (error.status.details?.causes ?? []) : [];
  const isTheirs = ({ message }: StatusCause): boolean =>
    entries.some(({ manager }) => message?.startsWith(`conflict with "${manager}"`));
  return causes.length > 0 && causes.every(isTheirs);
}

function isOurs({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return manager === KUBECTL && operation === "Apply" && !subresource;
}

function fieldsOf({ fieldsV1 }: ManagedFieldsEntry): FieldSet {
  return fieldsV1 as FieldSet;
}
