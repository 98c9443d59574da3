import { meetsAll, parseSelector } from "../../meta/selectors.js";
import { type AdmissionHook, type AdmissionRule, namesResource } from "../../webhook/hooks.js";
import type { AdmissionRequest } from "../../webhook/review.js";

function allows(list: readonly string[], value: string): boolean {
  return list.includes("*") || list.includes(value);
}

/** Whether a rule matches a request at some version. */
function covers(rule: AdmissionRule, request: AdmissionRequest): boolean {
  const { resource, subResource = "", operation, namespace } = request;
  return (
    allows(rule.operations, operation) &&
    allows([rule.scope ?? "*"], namespace ? "Namespaced" : "Cluster") &&
    namesResource(rule, resource.group, `${resource.resource}/${subResource}`)
  );
}

/** The version at which an apiserver would send a request to a webhook, if it would. */
export function versionSentTo(hook: AdmissionHook, request: AdmissionRequest): string | undefined {
  const { objectSelector = {}, matchPolicy } = hook.settings;
  const requirements = parseSelector(objectSelector);
  const selected = [request.object, request.oldObject].some(
    (object) => object && meetsAll(requirements, object.metadata?.labels),
  );
  if (requirements.length > 0 && !selected) return undefined;

  const versions = hook.rules.flatMap((rule) => (covers(rule, request) ? rule.apiVersions : []));
  if (allows(versions, request.resource.version)) return request.resource.version;
  return matchPolicy === "Exact" ? undefined : versions[0];
}
