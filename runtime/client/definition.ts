import type { Resource } from "../meta/resource.js";
import { isApiError } from "../transport/api-error.js";
import type { Connection } from "./connection.js";
import type { Cancellable } from "./discovery.js";

const TIMEOUT_MS = 5000;

/**
 * Whether the apiserver says, by name, that a resource's CRD does not exist. A failed list is no
 * proof: a proxy, or an apiserver that is starting, can answer that with 404 too. Ask only about
 * a kind that a CRD defines.
 */
export async function isDefinitionGone(
  connection: Connection,
  { plural, group }: Resource,
  { signal }: Cancellable = {},
): Promise<boolean> {
  const name = `${plural}.${group}`;
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`;
  try {
    await connection.request({ method: "GET", path, signal, timeoutMs: TIMEOUT_MS });
    return false;
  } catch (error) {
    if (isApiError(error, "NotFound")) return error.status.details?.name === name;
    throw error;
  }
}
