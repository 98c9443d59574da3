import type { JsonPatchOperation } from "../../client/options.js";
import type { KubernetesObject } from "../../meta/object.js";
import { apiVersionOf, type Resource } from "../../meta/resource.js";
import { microTime } from "../../meta/time.js";

/** The fields of a Lease that an election uses. Others are kept as they are. */
export interface Lease extends KubernetesObject {
  spec?: LeaseSpec;
}

interface LeaseSpec {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
  leaseTransitions?: number;
}

/** A whole Lease, which its version guards, or a patch that has tests of its own. */
export type LeaseWrite = Lease | JsonPatchOperation[];

/** The resource of Leases. */
export const leases: Resource<Lease, "Namespaced"> = {
  group: "coordination.k8s.io",
  version: "v1",
  kind: "Lease",
  plural: "leases",
  scope: "Namespaced",
};

/** A Lease that has yet to be created. */
export function blank(name: string): Lease {
  return { apiVersion: apiVersionOf(leases), kind: leases.kind, metadata: { name } };
}

/** The record with which `identity` takes or renews a Lease, as client-go writes it. */
export function claim(old: LeaseSpec | undefined, identity: string, durationMs: number): LeaseSpec {
  const now = microTime();
  const renewal = { leaseDurationSeconds: Math.ceil(durationMs / 1000), renewTime: now };
  if (old?.holderIdentity === identity) return { ...old, ...renewal };
  const leaseTransitions = old ? (old.leaseTransitions ?? 0) + 1 : 0;
  return { ...old, ...renewal, holderIdentity: identity, acquireTime: now, leaseTransitions };
}

/** The record of a Lease that anyone may take at once. */
export function vacancy(old: LeaseSpec | undefined): LeaseSpec {
  const now = microTime();
  return { ...old, holderIdentity: "", leaseDurationSeconds: 1, acquireTime: now, renewTime: now };
}

/** A Lease with an annotation set or, given no value, without it. */
export function annotated(lease: Lease, name: string, value: string | undefined): Lease {
  const { [name]: _old, ...others } = lease.metadata?.annotations ?? {};
  const annotations = value === undefined ? others : { ...others, [name]: value };
  return { ...lease, metadata: { ...lease.metadata, annotations } };
}

/** The JSON in an annotation. One that is missing or was garbled by hand gives `undefined`. */
export function readAnnotation(lease: Lease | undefined, name: string): unknown {
  const text = lease?.metadata?.annotations?.[name];
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}
