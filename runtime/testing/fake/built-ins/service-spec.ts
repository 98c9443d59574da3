// How the fields of a Service that the server sets follow from the others, and from its last version.
import type { UnknownObject } from "../../../meta/object.js";
import { isExposed } from "../../../schema/built-in-defaults/networking.js";
import type { Field } from "../../../schema/rules/field.js";
import { clone, deepEqual, type Fields } from "../../../util/json.js";
import { familyOf } from "./rules/addresses.js";
import { checkAddresses, isHealthChecked } from "./rules/services.js";

/** One of a Service's ports. */
export interface Port {
  name?: string;
  port: number;
  protocol: string;
  nodePort?: number;
}

/** A Service's spec, with its defaults. */
export interface Spec extends Fields {
  type: string;
  clusterIP?: string;
  clusterIPs?: string[];
  ipFamilies?: string[];
  ipFamilyPolicy?: string;
  ports?: Port[];
  healthCheckNodePort?: number;
}

/** Whether a Service is of a type that can have node ports. */
export function hasNodePorts({ type }: Spec): boolean {
  return type === "NodePort" || type === "LoadBalancer";
}

/** Whether each of its ports gets a node port, without asking for one. */
export function getsNodePorts({ type, allocateLoadBalancerNodePorts: wanted }: Spec): boolean {
  return type === "NodePort" || (type === "LoadBalancer" && wanted !== false);
}

const hasAddress = ({ type }: Spec): boolean => type !== "ExternalName";
const isBalancer = ({ type }: Spec): boolean => type === "LoadBalancer";

/** The node ports in a Service's `ports`. */
export const nodePortsOf = ({ ports = [] }: Spec): number[] =>
  ports.flatMap((p) => p.nodePort ?? []);

/** Fills in the allocations that an update leaves out, and makes `clusterIPs` follow `clusterIP`. In place. */
export function carryOver(spec: Spec, old: Spec | undefined): void {
  const keep = (name: string): void => {
    if (old?.[name] !== undefined) spec[name] ??= old[name];
  };
  const stays = (holds: (spec: Spec) => boolean): boolean => !!old && holds(old) && holds(spec);
  if (stays(hasAddress)) keep("clusterIP");
  if (stays(hasAddress) || spec.clusterIP === old?.clusterIP) keep("clusterIPs");
  if (stays(isHealthChecked)) keep("healthCheckNodePort");
  if (stays(getsNodePorts)) {
    const used = nodePortsOf(spec);
    for (const port of spec.ports ?? []) {
      const { nodePort } = old?.ports?.findLast(({ name }) => name === port.name) ?? {};
      if (nodePort && !used.includes(nodePort)) port.nodePort ??= nodePort;
    }
  }
  if (spec.clusterIP === old?.clusterIP || !deepEqual(spec.clusterIPs, old?.clusterIPs)) return;
  if (spec.clusterIP) spec.clusterIPs = [spec.clusterIP];
  else delete spec.clusterIPs;
}

/** Sets `ipFamilyPolicy` and `ipFamilies` as a cluster with only IPv4 does, in place, or reports why it cannot. */
export function chooseFamilies(field: Field, hasFailed: () => boolean, anyFamily: boolean): void {
  const [spec, old] = [field.value as Spec, field.old as Spec | undefined];
  // Nothing is allocated or routed for such a Service, so it may have any family.
  const isManual = spec.clusterIP === "None" && !spec.selector;
  spec.ipFamilyPolicy ??= old?.ipFamilyPolicy ?? (isManual ? "RequireDualStack" : "SingleStack");
  checkAddresses(field);
  if (hasFailed()) return;

  const policy = field.at("ipFamilyPolicy");
  const isSingle = policy.text === "SingleStack";
  const lists = [
    ["clusterIPs", "cluster IP", "cluster IPs"],
    ["ipFamilies", "IP family", "IP families"],
  ] as const;
  for (const [name, one, many] of lists) {
    const [list, before] = [spec[name], old?.[name] ?? []];
    if (isSingle && list && deepEqual(list, before)) spec[name] = list.slice(0, 1);
    else if (isSingle && list?.length === 2)
      policy.invalid(
        `must be 'RequireDualStack' or 'PreferDualStack' when multiple ${many} are specified`,
      );
    else if (!isSingle && list && list.length < before.length)
      policy.invalid(`must be 'SingleStack' to release the secondary ${one}`);
  }
  const families = [...(spec.ipFamilies ?? [])];
  for (const address of field.at("clusterIPs").items.slice(families.length)) {
    const family = familyOf(address.text);
    if (family === "IPv6" && !anyFamily)
      address.invalid("IPv6 is not configured on this cluster", spec.clusterIPs);
    else if (family) families.push(family);
  }
  if (hasFailed()) return;

  const [first = "IPv4"] = families;
  spec.ipFamilies = families.length > 0 ? families : [first];
  if (isManual && !isSingle) spec.ipFamilies = [first, first === "IPv4" ? "IPv6" : "IPv4"];
  if (isManual || anyFamily) return;
  if (policy.text === "RequireDualStack")
    policy.invalid("this cluster is not configured for dual-stack services");
  for (const family of field.at("ipFamilies").items)
    if (family.text !== "IPv4") family.invalid("not configured on this cluster");
}

/** The fields that only some Services can have. Each group goes as one. */
const DEPENDENT: readonly (readonly [applies: (spec: Spec) => boolean, ...names: string[]])[] = [
  [hasAddress, "clusterIP", "clusterIPs"],
  [hasAddress, "ipFamilies"],
  [hasAddress, "ipFamilyPolicy"],
  [isHealthChecked, "healthCheckNodePort"],
  [isBalancer, "allocateLoadBalancerNodePorts"],
  [isBalancer, "loadBalancerClass"],
  [isExposed, "externalTrafficPolicy"],
];

/** A Service without what its new type has no use for, unless the update itself set it. */
export function withoutLeftovers(
  service: UnknownObject,
  old: UnknownObject | undefined,
): UnknownObject {
  const spec = clone(service.spec as Spec) as Spec;
  if (spec.type === "ExternalName" && /^(Cluster|Local)$/.test(String(spec.internalTrafficPolicy)))
    delete spec.internalTrafficPolicy;
  if (!old) return { ...service, spec };

  const before = old.spec as Spec;
  for (const [applies, ...names] of DEPENDENT) {
    const isUntouched = names.every((name) => deepEqual(spec[name], before[name]));
    if (applies(before) && !applies(spec) && isUntouched)
      for (const name of names) delete spec[name];
  }
  const isOld = (port: number): boolean => nodePortsOf(before).includes(port);
  if (hasNodePorts(before) && !hasNodePorts(spec) && nodePortsOf(spec).every(isOld))
    for (const port of spec.ports ?? []) delete port.nodePort;
  const status = { ...(service.status as Fields), ...(!isBalancer(spec) && { loadBalancer: {} }) };
  return { ...service, spec, status };
}

/** The warnings about fields that a Service has no use for. */
export function ignoredFields(service: UnknownObject): string[] {
  const { type, clusterIP, externalIPs, externalName, loadBalancerIP, sessionAffinity } =
    service.spec as Spec;
  const isHeadless = type === "ClusterIP" && clusterIP === "None";
  const warnings: [unknown, string, string][] = [
    [isHeadless && loadBalancerIP, "loadBalancerIP", "for headless services"],
    [isHeadless && externalIPs, "externalIPs", "for headless services"],
    [isHeadless && sessionAffinity !== "None", "SessionAffinity", "for headless services"],
    [type === "ExternalName" && externalIPs, "externalIPs", 'when spec.type is "ExternalName"'],
    [
      type !== "ExternalName" && externalName,
      "externalName",
      'when spec.type is not "ExternalName"',
    ],
  ];
  return warnings
    .filter(([holds]) => holds)
    .map(([, name, when]) => `spec.${name} is ignored ${when}`);
}
