import { groupKindOf } from "../../manifests/order.js";
import { pathSegment } from "../../meta/names.js";
import type { UnknownObject } from "../../meta/object.js";
import { apiVersionOf, groupOf, type Resource } from "../../meta/resource.js";
import { ChartError } from "./errors.js";
import { nameOf } from "./objects.js";

/** What one release may write. */
export interface Bounds {
  readonly namespace: string;
  readonly declared: readonly Resource[];
  readonly served: readonly Resource[];
  /** The Secret that holds its record. */
  readonly recordName: string;
  /** The operator's ServiceAccount, if that is in the same namespace. */
  readonly account: string | undefined;
}

/** An object that may be applied. */
export interface Admitted {
  readonly object: UnknownObject;
  readonly resource: Resource;
  readonly groupKind: string;
}

/** The fields through which an object gets a ServiceAccount's token. */
const ACCOUNT_FIELDS = [
  "serviceAccountName",
  "serviceAccount",
  "kubernetes.io/service-account.name",
];

/** Gives each object its resource. Throws `ChartError` if any of them is out of bounds. */
export function admit(objects: readonly UnknownObject[], bounds: Bounds): Admitted[] {
  const seen = new Set<string>();
  return objects.map((object) => {
    const refuse = (why: string, isPassing = false): never => {
      throw new ChartError("Refused", `${nameOf(object)} ${why}`, { isPassing });
    };
    const { apiVersion, kind } = object;
    const { name = "", namespace = bounds.namespace } = object.metadata;
    const groupKind = groupKindOf(object);
    const isKind = (each: Resource): boolean =>
      each.kind === kind && each.group === groupOf(apiVersion);
    const isVersion = (each: Resource): boolean =>
      isKind(each) && apiVersionOf(each) === apiVersion;
    const served = bounds.served.find(isVersion);

    if (served?.scope === "Cluster")
      refuse("is cluster-scoped. Switch it off in the values, or add its kind to `skip`");
    if (!bounds.declared.some(isKind)) refuse(`is of the kind ${groupKind}, which is not declared`);
    if (namespace !== bounds.namespace) refuse(`is outside the namespace ${bounds.namespace}`);
    if (pathSegment(name).length > 0) refuse("has a name that no object can have");
    if (groupKind === "Secret" && name === bounds.recordName)
      refuse("has the name of the release's record");
    if (seen.has(`${groupKind} ${name}`)) refuse("is rendered twice");
    seen.add(`${groupKind} ${name}`);
    if (bounds.account && usesAccount(object, bounds.account))
      refuse("uses the operator's own ServiceAccount");
    if (!served) return refuse(`needs ${apiVersion}, which the cluster does not serve`, true);
    return { object, groupKind, resource: bounds.declared.find(isVersion) ?? served };
  });
}

function usesAccount(value: unknown, account: string): boolean {
  if (typeof value !== "object" || value === null) return false;
  return Object.entries(value).some(([key, each]) =>
    each === account ? ACCOUNT_FIELDS.includes(key) : usesAccount(each, account),
  );
}
