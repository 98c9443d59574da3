import type { JsonPatchOperation } from "../../../client/options.js";
import type { Write } from "../../../client/write.js";
import type { KubernetesObject } from "../../../meta/object.js";

const VERSION = "/metadata/resourceVersion";

/** An apply that carries this version creates a missing object, and conflicts with any that exists. */
export const NO_OBJECTS_VERSION = "9223372036854775807";

/** The version that a write insists on, if it does. */
export function requiredVersion({ verb, body }: Write): string | undefined {
  if (verb === "create") return NO_OBJECTS_VERSION;
  const version: unknown = Array.isArray(body)
    ? (body as { path: string; value?: unknown }[]).find(({ path }) => path === VERSION)?.value
    : (body as KubernetesObject).metadata?.resourceVersion;
  return typeof version === "string" && version !== "" ? version : undefined;
}

/** The same patch or apply, made to fail with `Conflict` unless the object is at `resourceVersion`. */
export function requiringVersion(write: Write, resourceVersion: string): Write {
  const { body } = write;
  if (Array.isArray(body)) {
    const guard: JsonPatchOperation = { op: "add", path: VERSION, value: resourceVersion };
    return { ...write, body: [...body, guard] };
  }
  const { metadata } = body as KubernetesObject;
  return { ...write, body: { ...body, metadata: { ...metadata, resourceVersion } } };
}
