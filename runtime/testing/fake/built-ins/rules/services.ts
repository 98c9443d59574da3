import { dnsLabel, dnsSubdomain, labelValue, qualifiedName } from "../../../../meta/names.js";
import { isExposed } from "../../../../schema/built-in-defaults/networking.js";
import {
  alwaysNamed,
  between,
  each,
  fields,
  forbidden,
  immutable,
  labels,
  maxItems,
  named,
  oneOf,
  portNumber,
  portNumberOrName,
  repeats,
  required,
  unique,
  when,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, check, rulesOf, unchecked } from "../../../../schema/rules/rules.js";
import type { Fields } from "../../../../util/json.js";
import { cidr, familyOf, ipAddress, reachable } from "./addresses.js";
import { ifGiven, namedIfGiven } from "./common.js";
import { alwaysOneOf } from "./pods/common.js";

const typeOf = (field: Field): string => field.root.at("spec", "type").text;
const isBalancer = (field: Field): boolean => typeOf(field) === "LoadBalancer";
const isExternalName = (field: Field): boolean => typeOf(field) === "ExternalName";

const isHeadless = ({ clusterIPs }: Fields): boolean => String(clusterIPs) === "None";

/** Whether a Service's spec calls for a `healthCheckNodePort`. */
export function isHealthChecked({ type, externalTrafficPolicy }: Fields): boolean {
  return type === "LoadBalancer" && externalTrafficPolicy === "Local";
}

const onlyForBalancers = ifGiven(
  (field) => isBalancer(field) || field.forbidden("may only be used when `type` is 'LoadBalancer'"),
);

const notForExternalNames = ifGiven(
  (field) => isExternalName(field) && field.forbidden("may not be set for ExternalName services"),
);

/** A port has a name if it is one of several. */
const portNames: Check = (ports) =>
  check(ports, each(fields({ name: ports.items.length > 1 ? required : [] })));

function checkPorts(spec: Field): void {
  const ports = spec.at("ports");
  if (!isHeadless(spec.value as Fields) && !isExternalName(spec)) required(ports);
  const repeating = (name: string): Field[] =>
    repeats(
      ports.items
        .filter((port) => port.at(name).isSet)
        .map((port) => port.holding(`${port.at(name).number}/${port.at("protocol").text}`)),
    );
  for (const port of repeating("port")) port.duplicate();
  for (const port of repeating("nodePort"))
    port.at("nodePort").duplicate(Number.parseInt(port.text));
}

/** The rules that the server asks of a Service's addresses before it allocates any, and again afterwards. */
export function checkAddresses(spec: Field): void {
  if (isExternalName(spec)) return;
  const [first, all, families] = ["clusterIP", "clusterIPs", "ipFamilies"].map((name) =>
    spec.at(name),
  ) as [Field, Field, Field];
  if (!first.isSet) {
    if (all.isSet) all.invalid("must be empty when `clusterIP` is not specified");
  } else if (!all.isSet) all.required();
  else if (all.at(0).text !== first.text) all.invalid("first value must match `clusterIP`");
  check(families, [each(alwaysOneOf("IPv4", "IPv6")), unique()]);
  ifGiven(alwaysOneOf("PreferDualStack", "RequireDualStack", "SingleStack"))(
    spec.at("ipFamilyPolicy"),
  );

  const addresses = all.items.filter(({ text }, i) => i > 0 || text !== "None");
  const found = addresses.map(({ text }) => familyOf(text));
  addresses.forEach(ipAddress);
  if (all.items.length > 2) all.invalid("may only hold up to 2 values");
  if (addresses.length < all.items.length) {
    if (addresses.length > 0) all.invalid("'None' must be the first and only value");
  } else if (!found.includes(undefined)) {
    if (found.length > 1 && new Set(found).size === 1)
      all.invalid("may specify no more than one IP for each IP family");
    addresses.forEach((address, i) => {
      const { text } = families.at(i);
      if (/^IPv[46]$/.test(text) && text !== found[i])
        address.invalid(`expected an ${text} value as indicated by \`ipFamilies[${i}]\``);
    });
  }
}

const FIXED = "may not change once set";

function checkUpdate(spec: Field): void {
  const [now, before] = [spec.value, spec.old] as [Fields, Fields];
  if (now.type === "ExternalName" || before.type === "ExternalName") return;
  const keepsFirst = (list: Field): void => {
    if (list.old && list.at(0).isChanged) list.at(0).invalid(FIXED, list.value);
  };
  keepsFirst(spec.at("clusterIPs"));
  if (!isHeadless(now) && !isHeadless(before)) keepsFirst(spec.at("ipFamilies"));
  const [balancerClass, port] = [spec.at("loadBalancerClass"), spec.at("healthCheckNodePort")];
  if (now.type === "LoadBalancer" && before.type === now.type && balancerClass.isChanged)
    balancerClass.invalid(FIXED);
  if (isHealthChecked(now) && isHealthChecked(before) && port.isChanged)
    port.forbidden("field is immutable");
}

const SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges";
const TOPOLOGY_MODE = "service.kubernetes.io/topology-mode";
const TOPOLOGY_HINTS = "service.kubernetes.io/topology-aware-hints";

const paddedCidr: Check = (range) => cidr(range.holding(range.text.trim()));

function checkAnnotations(service: Field): void {
  const annotations = service.at("metadata", "annotations");
  const [mode, hints] = [annotations.key(TOPOLOGY_MODE), annotations.key(TOPOLOGY_HINTS)];
  if (mode.value !== undefined && hints.value !== undefined && mode.text !== hints.text)
    mode.invalid(`must match annotations[${TOPOLOGY_HINTS}] when both are specified`);
  const ranges = annotations.key(SOURCE_RANGES);
  if (service.at("spec", "loadBalancerSourceRanges").isSet) return;
  onlyForBalancers(ranges);
  if (ranges.text.trim())
    for (const each of ranges.text.split(",")) paddedCidr(ranges.holding(each));
}

const sliceAddress: Check = (address) => {
  const { text: type, isChanged } = address.root.at("addressType");
  if (isChanged) return;
  if (type === "FQDN") {
    const name = address.text.replace(/\.$/, "");
    check(address.holding(name), name ? named(dnsSubdomain) : required);
    if (/^[-a-z\d]+$/.test(name))
      address.invalid("should be a domain with at least two segments separated by dots");
  } else if (type === "IPv4" || type === "IPv6") {
    check(address, familyOf(address.text) ? reachable : ipAddress);
    if ((familyOf(address.text) ?? type) !== type)
      address.parent.invalid(`must be an ${type} address`, address.value);
  }
};

const hints = (rule: Check): Check[] => [maxItems(8), unique("name"), each(fields({ name: rule }))];

/** The rules of Services, Endpoints and EndpointSlices. */
export const serviceRules = [
  rulesOf("core.v1", {
    Service: { $: checkAnnotations },
    ServiceSpec: {
      $: [checkPorts, checkAddresses, when((spec) => spec.isUpdate, checkUpdate)],
      allocateLoadBalancerNodePorts: onlyForBalancers,
      clusterIPs: [
        notForExternalNames,
        (all) => {
          if (String(all.value) === "None" && /^(NodePort|LoadBalancer)$/.test(typeOf(all)))
            all.at(0).invalid(`may not be set to 'None' for ${typeOf(all)} services`);
        },
      ],
      externalIPs: each((ip) => check(ip, familyOf(ip.text) ? reachable : ipAddress)),
      externalName: when(isExternalName, (name) =>
        check(name.holding(name.text.replace(/\.$/, "")), [required, named(dnsSubdomain)]),
      ),
      externalTrafficPolicy: [
        unchecked,
        (policy) => {
          if (isExposed(policy.parent.value as Fields)) oneOf("Cluster", "Local")(policy);
          else if (policy.isSet)
            policy.invalid("may only be set for externally-accessible services");
        },
      ],
      healthCheckNodePort: (port) =>
        isHealthChecked(port.parent.value as Fields)
          ? portNumber(port)
          : port.isSet &&
            port.invalid(
              "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'",
            ),
      ipFamilies: [unchecked, notForExternalNames],
      ipFamilyPolicy: [unchecked, notForExternalNames],
      loadBalancerClass: [onlyForBalancers, when(isBalancer, namedIfGiven(qualifiedName))],
      loadBalancerSourceRanges: (ranges) =>
        check(ranges.named("LoadBalancerSourceRanges"), [onlyForBalancers, each(paddedCidr)]),
      ports: [portNames, unique("name")],
      selector: labels,
      sessionAffinityConfig: when(
        (config) => config.parent.at("sessionAffinity").text === "ClientIP",
        (config) =>
          between(
            1,
            86_400,
            "must be greater than 0 and less than 86400",
          )(config.at("clientIP", "timeoutSeconds")),
      ),
      trafficDistribution: ifGiven(alwaysOneOf("PreferClose", "PreferSameZone", "PreferSameNode")),
    },
    ServicePort: {
      appProtocol: namedIfGiven(qualifiedName),
      name: named(dnsLabel),
      nodePort: when(
        (port) => typeOf(port) === "ClusterIP",
        forbidden("may not be used when `type` is 'ClusterIP'"),
      ),
      port: portNumber,
      targetPort: portNumberOrName,
    },
    EndpointSubset: {
      $: (subset) =>
        !subset.at("addresses").isSet &&
        !subset.at("notReadyAddresses").isSet &&
        subset.required("must specify `addresses` or `notReadyAddresses`"),
      ports: portNames,
    },
    EndpointAddress: {
      hostname: named(dnsLabel),
      ip: [ipAddress, reachable],
      nodeName: namedIfGiven(dnsSubdomain),
    },
    EndpointPort: {
      appProtocol: namedIfGiven(qualifiedName),
      name: named(dnsLabel),
      port: portNumber,
    },
  }),
  rulesOf("discovery.v1", {
    EndpointSlice: {
      addressType: [required, immutable],
      endpoints: maxItems(1000),
      ports: (ports) => {
        const names = ports.items.map((port) => port.at("name"));
        // Unlike in other lists, two that are empty clash.
        for (const name of repeats(names.map((each) => each.holding(`"${each.text}"`))))
          name.duplicate(name.text.slice(1, -1));
      },
    },
    Endpoint: {
      addresses: [
        (list) => list.items.length === 0 && list.required("must contain at least 1 address"),
        maxItems(100),
        each(sliceAddress),
      ],
      hostname: namedIfGiven(dnsLabel),
      nodeName: namedIfGiven(dnsSubdomain),
    },
    EndpointHints: {
      forNodes: hints(alwaysNamed(dnsSubdomain)),
      forZones: hints(named(labelValue)),
    },
    EndpointPort: { appProtocol: namedIfGiven(qualifiedName), name: named(dnsLabel) },
  }),
].flat();
