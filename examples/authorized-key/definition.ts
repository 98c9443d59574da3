import { type Connection, isApiError, type Resource } from "kubeloom";

const TIMEOUT_MS = 5000;

/**
 * Whether the apiserver says, by name, that a resource's CRD does not exist. A failed list is no
 * proof: a proxy, or an apiserver that is starting, can answer that with 404 too.
 */
export async function isDefinitionGone(
  connection: Connection,
  { plural, group }: Resource,
  signal: AbortSignal,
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
