import type { SharedInformer } from "../../../cache/shared-informer.js";
import type { Resource } from "../../../meta/resource.js";
import { meetsAll, parseSelector, type Requirement } from "../../../meta/selectors.js";
import type { Cached } from "../../../meta/views.js";
import { deepEqual } from "../../../util/json.js";

/** Tests of a field selector that an object cannot come to fail, once it has passed them. */
const LASTING_TERM = /^(metadata\.(name|namespace)[=!]|spec\.nodeName==?[^=])/;

/** An object, or one that is yet to be made. */
export interface Labelled {
  readonly metadata: Pick<Cached["metadata"], "labels">;
}

/** Whether two descriptors are of the same stored objects, whatever their versions. */
export function isSameResource(a: Resource, b: Resource): boolean {
  return a.plural === b.plural && a.group === b.group;
}

/** Whether status is written through its own subresource. */
export function hasStatusSubresource(resource: Resource): boolean {
  return resource.subresources?.includes("status") ?? false;
}

/** Whether an informer can hold objects of this namespace. */
export function watchesNamespace(informer: SharedInformer, namespace: string | undefined): boolean {
  if (namespace === undefined) return informer.resource.scope === "Cluster";
  return informer.resource.scope === "Namespaced" && informer.covers(namespace);
}

/** Whether an informer's namespaces come and go. */
export function selectsNamespaces({ scope }: SharedInformer): boolean {
  return scope.namespaceSelector !== undefined;
}

/** The part of an informer's field selector that no object can leave. */
export function lastingFields({ scope }: SharedInformer): string {
  const terms = scope.fieldSelector?.match(/(\\.|[^,\\])+/g) ?? [];
  return terms.filter((term) => LASTING_TERM.test(term)).join();
}

/** Whether an object can leave an informer's selectors and go on existing. */
export function canBeLeft(informer: SharedInformer): boolean {
  const { labelSelector, fieldSelector = "" } = informer.scope;
  return labelSelector !== undefined || fieldSelector !== lastingFields(informer);
}

/** Whether labels pass an informer's label selector. */
export function selectsLabels(
  { scope }: SharedInformer,
  labels: Cached["metadata"]["labels"],
): boolean {
  return !scope.labelSelector || meetsAll(parseSelector(scope.labelSelector), labels);
}

/** Whether an object's labels prove that it has not left an informer's selectors. */
export function isSelected(informer: SharedInformer, { metadata }: Labelled): boolean {
  const { fieldSelector = "" } = informer.scope;
  return fieldSelector === lastingFields(informer) && selectsLabels(informer, metadata.labels);
}

/** Whether an informer holds every object of a namespace, or of them all, that passes some tests. */
export function holdsAll(
  informer: SharedInformer,
  namespace: string | undefined,
  asked: readonly Requirement[],
): boolean {
  const { fieldSelector, labelSelector = "" } = informer.scope;
  if (fieldSelector || !informer.covers(namespace)) return false;
  return parseSelector(labelSelector).every((own) => asked.some((each) => implies(each, own)));
}

function implies(asked: Requirement, own: Requirement): boolean {
  if (asked.key !== own.key) return false;
  if (asked.operator !== "In") return deepEqual(asked, own);
  return asked.values.every((value) => meetsAll([own], { [own.key]: value }));
}
