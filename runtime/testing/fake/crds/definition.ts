import type { Crd } from "../../../manifests/crd.js";
import type { UnknownObject } from "../../../meta/object.js";
import { timestamp } from "../../../meta/time.js";
import { deepEqual } from "../../../util/json.js";

/** Where CustomResourceDefinitions are kept. */
export const CRD_TABLE = "customresourcedefinitions.apiextensions.k8s.io";

/** Keeps a deleted CRD until its objects are gone. */
export const CLEANUP = "customresourcecleanup.apiextensions.k8s.io";

/** The annotation that a CRD in one of Kubernetes' own groups needs. */
export const APPROVAL = "api-approved.kubernetes.io";

type Names = Crd["spec"]["names"];

interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
  lastTransitionTime?: string | undefined;
}

interface CrdStatus {
  acceptedNames: Names;
  conditions?: Condition[] | null;
  storedVersions?: string[] | null;
}

/** A CustomResourceDefinition as the server holds it. */
export type StoredCrd = UnknownObject & {
  spec: Crd["spec"] & { preserveUnknownFields?: boolean };
  status: CrdStatus;
};

/** Whether a CRD's kind is served. */
export function isEstablished({ status }: StoredCrd): boolean {
  return Boolean(status.conditions?.some((c) => c.type === "Established" && c.status === "True"));
}

/** Whether a CRD's group is one of Kubernetes' own. */
export function isProtected({ spec }: StoredCrd): boolean {
  return /(^|\.)(k8s|kubernetes)\.io$/.test(spec.group);
}

/** A status with a condition set. */
export function withCondition(
  status: CrdStatus,
  [type, isTrue, reason, message]: readonly [string, boolean, string, string],
): CrdStatus {
  const conditions = [...(status.conditions ?? [])];
  const old = conditions.find((each) => each.type === type);
  const value = isTrue ? "True" : "False";
  const lastTransitionTime = old?.status === value ? old.lastTransitionTime : timestamp();
  const index = old ? conditions.indexOf(old) : conditions.length;
  conditions[index] = { type, status: value, reason, message, lastTransitionTime };
  return { ...status, conditions };
}

const resourceNames = (names: Names): unknown[] => [names.plural, names.singular, names.shortNames];
const kindNames = (names: Names): unknown[] => [names.kind, names.listKind];

/** Each name, with the names that it must differ from. Of several conflicts, the last is reported. */
const CLAIMS = [
  ["plural", "PluralConflict", resourceNames],
  ["singular", "SingularConflict", resourceNames],
  ["shortNames", "ShortNamesConflict", resourceNames],
  ["kind", "KindConflict", kindNames],
  ["listKind", "ListKindConflict", kindNames],
] as const;

/** The status that a CRD comes to among all the others: it gets each name that its group has free. */
export function settledStatus(crd: StoredCrd, all: readonly StoredCrd[]): CrdStatus {
  const { names, group } = crd.spec;
  const held = crd.status.acceptedNames;
  const status = withApproval(crd);
  if (deepEqual(names, held)) return status;

  const peers = all.filter(({ spec }) => spec.group === group);
  const acceptedNames = { ...names };
  let conflict: readonly [string, string] | undefined;
  for (const [key, reason, namesOf] of CLAIMS) {
    const used = peers.flatMap((peer) => namesOf(peer.status.acceptedNames).flat());
    const faults = [names[key] ?? []]
      .flat()
      .filter((name) => used.includes(name) && ![held[key]].flat().includes(name))
      .map((name) => `"${name}" is already in use`);
    if (faults.length === 0) continue;
    conflict = [reason, faults.length > 1 ? `[${faults.join(", ")}]` : faults.join()];
    Object.assign(acceptedNames, { [key]: held[key] });
  }
  const named = withCondition({ ...status, acceptedNames }, [
    "NamesAccepted",
    !conflict,
    ...(conflict ?? (["NoConflicts", "no conflicts found"] as const)),
  ]);
  return withCondition(
    named,
    conflict && !isEstablished(crd)
      ? ["Established", false, "NotAccepted", "not all names are accepted"]
      : ["Established", true, "InitialNamesAccepted", "the initial names have been accepted"],
  );
}

function withApproval(crd: StoredCrd): CrdStatus {
  const approval = crd.metadata.annotations?.[APPROVAL];
  if (!approval || !isProtected(crd)) return crd.status;
  const type = "KubernetesAPIApprovalPolicyConformant";
  return withCondition(
    crd.status,
    approval.startsWith("unapproved")
      ? [type, false, "UnapprovedAnnotation", `not approved: ${JSON.stringify(approval)}`]
      : [type, true, "ApprovedAnnotation", `approved in ${approval}`],
  );
}
