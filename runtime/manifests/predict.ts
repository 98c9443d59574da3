import type { UnknownObject } from "../meta/object.js";
import { isApiError } from "../transport/api-error.js";
import { type Fields, getField, isObject } from "../util/json.js";
import type { CrdVersion } from "./crd.js";

// A dry run stores nothing, so the server cannot judge an object that needs another of the same set.

/** Admission names what it misses only in its message. */
const MISSING = /(\w+?)s?(?:\.[\w.]+)? "([^"]+)" not found|no (\w+) with name (\S+) was found/;

/** How `missingFrom` names an object. */
export function referenceTo({ kind, metadata }: UnknownObject): string {
  return `${kind.toLowerCase().replace(/s$/, "")} ${metadata.name}`;
}

/** The namespace, ServiceAccount, role or class for lack of which the server refused an object. */
export function missingFrom(error: unknown): string | undefined {
  if (!isApiError(error, "NotFound", "Forbidden")) return undefined;
  const [kind, name] =
    MISSING.exec(error.status.message ?? "")
      ?.slice(1)
      .filter(Boolean) ?? [];
  return kind && referenceTo({ apiVersion: "", kind, metadata: { name: name ?? "" } });
}

/** Roughly what an apply would store. It cannot tell which fields the apply would remove. */
export function overlaid<T>(live: unknown, wanted: T): T {
  if (!isObject(live) || !isObject(wanted)) return wanted;
  const fields = Object.entries(wanted)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => [key, overlaid(getField(live, key), value)]);
  return { ...live, ...Object.fromEntries(fields) } as T;
}

/** A custom resource as a CRD that is not installed yet would store it. It throws where the schema would refuse it. */
export async function underSchema(
  { schema }: CrdVersion,
  wanted: UnknownObject,
  live: UnknownObject | undefined,
  isStrict: boolean,
): Promise<UnknownObject> {
  // Loaded here, since few runs need them and a short one spends most of its time on imports.
  const { prune, withDefaults } = await import("../schema/structural.js");
  const { validateValues } = await import("../schema/validate-values.js");
  const root = schema.openAPIV3Schema;
  const unknown: string[] = [];
  const known = overlaid<Fields>(live && prune(live, root, []), prune(wanted, root, unknown));
  const object = withDefaults(known, root) as UnknownObject;
  const faults = [
    ...(isStrict ? unknown : []).map((path) => `${path}: field not declared in schema`),
    ...validateValues(object, root, live).map(({ field, message }) => `${field}: ${message}`),
  ];
  if (faults.length > 0) throw new Error(`its CRD would refuse it: ${faults.join("; ")}`);
  return object;
}
