import type { ObjectMeta } from "../../meta/object.js";
import { matchesSelector, meetsAll, parseSelector } from "../../meta/selectors.js";
import { type AdmissionHook, type AdmissionRule, namesResource } from "../hooks.js";
import type { AdmissionRequest } from "../review.js";

/** No webhook sees these, so that a broken one can always be taken away. */
const UNREVIEWED = /^(mutating|validating)(webhookconfigurations|admissionpolic)/;

function allows(list: readonly string[], value: string): boolean {
  return list.includes("*") || list.includes(value);
}

/** A request for a Namespace names it as its namespace too. */
function isForNamespace({ resource }: AdmissionRequest): boolean {
  return !resource.group && resource.resource === "namespaces";
}

/** Whether a rule matches a request at some version. */
function covers(rule: AdmissionRule, request: AdmissionRequest): boolean {
  const { resource, subResource = "", operation, namespace } = request;
  return (
    allows(rule.operations, operation) &&
    allows([rule.scope ?? "*"], namespace && !isForNamespace(request) ? "Namespaced" : "Cluster") &&
    namesResource(rule, resource.group, `${resource.resource}/${subResource}`)
  );
}

/** The version at which an apiserver would send a request to a webhook, if it would. */
export function versionSentTo(hook: AdmissionHook, request: AdmissionRequest): string | undefined {
  const { group, version, resource } = request.resource;
  if (group === "admissionregistration.k8s.io" && UNREVIEWED.test(resource)) return undefined;
  const { objectSelector = {}, matchPolicy } = hook.settings;
  const requirements = parseSelector(objectSelector);
  const selected = [request.object, request.oldObject].some(
    (object) => object && meetsAll(requirements, object.metadata?.labels),
  );
  if (requirements.length > 0 && !selected) return undefined;

  const versions = hook.rules.flatMap((rule) => (covers(rule, request) ? rule.apiVersions : []));
  if (allows(versions, version)) return version;
  return matchPolicy === "Exact" ? undefined : versions[0];
}

/** Whether a request meets a webhook's `namespaceSelector`. One outside any namespace always does. */
export function inSelectedNamespace(
  { settings: { namespaceSelector } }: AdmissionHook,
  request: AdmissionRequest,
  labelsOf: (namespace: string) => ObjectMeta["labels"],
): boolean {
  const { namespace, object, subResource } = request;
  if (!namespaceSelector) return true;
  if (isForNamespace(request) && object && !subResource)
    return matchesSelector(namespaceSelector, object.metadata.labels);
  return !namespace || matchesSelector(namespaceSelector, labelsOf(namespace));
}
