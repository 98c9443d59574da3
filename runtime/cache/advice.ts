import { isApiError } from "../transport/api-error.js";
import { messageOf } from "../util/errors.js";
import { apiVersionOf, qualifiedName, type Resource } from "../meta/resource.js";

/** Why an informer's request failed, with what to grant or install where that is the cause. */
export function explainFailure(
  error: unknown,
  resource: Resource,
  namespace: string | undefined,
): string {
  if (isApiError(error, "Forbidden")) {
    const role = namespace === undefined ? "a ClusterRole" : `a Role in namespace "${namespace}"`;
    const rule = `{ apiGroups: ["${resource.group}"], resources: ["${resource.plural}"], verbs: ["list", "watch"] }`;
    return `${error.message}. Grant ${rule} with ${role}`;
  }
  if (isApiError(error, "NotFound")) {
    return `the server does not serve ${resource.plural} in ${apiVersionOf(resource)}. Install the CRD ${qualifiedName(resource)} with version ${resource.version}`;
  }
  return messageOf(error);
}
