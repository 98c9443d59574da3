import {
  dns1035Label,
  dnsLabel,
  dnsSubdomain,
  type NameRule,
  pathSegment,
  portName,
} from "../../../../meta/names.js";
import {
  alwaysNamed,
  each,
  fields,
  forbidden,
  immutable,
  labelSelector,
  maxBytes,
  named,
  portNumber,
  portNumberOrName,
  required,
  requiredBecause,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, check, rulesOf, unchecked } from "../../../../schema/rules/rules.js";
import { cidr, familyOf, isCidr, within } from "./addresses.js";
import { namedIfGiven } from "./common.js";
import { alwaysOneOf } from "./pods/common.js";

const WILDCARD = String.raw`a wildcard DNS-1123 subdomain must start with '*.', followed by a valid DNS subdomain, which must consist of lower case alphanumeric characters, '-' or '.' and end with an alphanumeric character (e.g. '*.example.com', regex used for validation is '\*\.[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')`;

const host: NameRule = (name) => {
  if (!name.includes("*")) return dnsSubdomain(name);
  return name.startsWith("*.") && dnsSubdomain.pattern.test(`a${name.slice(1)}`) ? [] : [WILDCARD];
};

const segment = [required, named(pathSegment)];
const reference = { apiGroup: namedIfGiven(dnsSubdomain), kind: segment, name: segment };

function checkBackend(backend: Field): void {
  if (!backend.isSet) return;
  const [resource, service] = [backend.at("resource"), backend.at("service")];
  const [name, number] = [service.at("port", "name"), service.at("port", "number")];
  if (resource.isSet && service.isSet)
    backend.invalid("cannot set both resource and service backends", "");
  else if (resource.isSet) fields(reference)(resource);
  else if (!service.isSet) backend.invalid("resource or service backend is required", "");
  else {
    check(service.at("name"), [required, named(dns1035Label)]);
    if (name.isSet && number.isSet) backend.invalid("cannot set both port name & port number", "");
    else if (name.isSet) named(portName)(name);
    else if (number.isSet) portNumber(number);
    else backend.required("port name or number is required");
  }
}

function checkPath(entry: Field): void {
  const [type, path] = [entry.at("pathType"), entry.at("path")];
  if (!type.isSet) return type.required("pathType must be specified");
  const isLiteral = type.text === "Exact" || type.text === "Prefix";
  const isChecked = isLiteral || (type.text === "ImplementationSpecific" && path.isSet);
  if (isChecked && !path.text.startsWith("/")) path.invalid("must be an absolute path", path.text);
  if (isLiteral) {
    for (const part of ["//", "/./", "/../", "%2f", "%2F"])
      if (path.text.includes(part)) path.invalid(`must not contain '${part}'`);
    for (const end of ["/..", "/."])
      if (path.text.endsWith(end)) path.invalid(`cannot end with '${end}'`);
  }
  checkBackend(entry.at("backend"));
}

function checkClassAnnotation(ingress: Field): void {
  const key = "kubernetes.io/ingress.class";
  const { value } = ingress.at("metadata", "annotations", key);
  const own = ingress.at("spec", "ingressClassName").value;
  if (ingress.isUpdate || value === undefined || own === undefined || value === own) return;
  ingress
    .at("annotations", key)
    .invalid("must match `ingressClassName` when both are specified", value);
}

/** Text such as `example.com/controller`. */
const domainPrefixedPath: Check = (field) => {
  const [, domain, path = ""] = /^([^/]+)\/(.+)$/s.exec(field.text) ?? [];
  if (!field.isSet) return field.required();
  if (!domain) return field.invalid('must be a domain-prefixed path (such as "acme.io/foo")');
  named(dnsSubdomain)(field.holding(domain));
  if (!/^[\w/\-.~%!$&'()*+,;=:]+$/.test(path)) field.invalid("Invalid path", path);
};

function checkParameters(parameters: Field): void {
  const [scope, namespace] = [parameters.at("scope").text, parameters.at("namespace")];
  if (scope === "Cluster") forbidden("`parameters.scope` is set to 'Cluster'")(namespace);
  if (scope === "Namespace")
    check(namespace, [
      requiredBecause("`parameters.scope` is set to 'Namespace'"),
      named(dnsLabel),
    ]);
}

function checkPolicyPort(entry: Field): void {
  const [port, end] = [entry.at("port"), entry.at("endPort")];
  if (port.value !== undefined) portNumberOrName(port);
  if (!end.isSet) return;
  if (port.value === undefined) end.invalid("may not be specified when `port` is not specified");
  else if (typeof port.value === "string")
    end.invalid("may not be specified when `port` is non-numeric");
  else {
    if (end.number < port.number)
      end.invalid("must be greater than or equal to `port`", port.value);
    portNumber(end);
  }
}

function checkBlock(block: Field): void {
  const range = block.at("cidr");
  check(range, range.isSet ? cidr : required);
  if (!isCidr(range.text)) return;
  for (const exception of block.at("except").items) {
    const [address = "", bits] = exception.text.split("/");
    if (!isCidr(exception.text)) cidr(exception);
    else if (!within(range.text)(address) || Number(bits) <= Number(range.text.split("/")[1]))
      exception.invalid("must be a strict subset of `cidr`");
  }
}

/** The rules of `networking.k8s.io`. */
export const networkingRules = rulesOf("networking.v1", {
  Ingress: { $: checkClassAnnotation },
  IngressSpec: {
    $: (spec) =>
      !spec.at("rules").isSet &&
      !spec.at("defaultBackend").isSet &&
      spec.invalid("either `defaultBackend` or `rules` must be specified", null),
    defaultBackend: checkBackend,
    ingressClassName: namedIfGiven(dnsSubdomain),
  },
  IngressRule: {
    host: [
      (name) => familyOf(name.text) && name.invalid("must be a DNS name, not an IP address"),
      named(host),
    ],
  },
  IngressTLS: { hosts: each(alwaysNamed(host)), secretName: named(dnsSubdomain) },
  HTTPIngressRuleValue: { paths: [required, each(checkPath)] },

  IngressClassSpec: { controller: [maxBytes(250), domainPrefixedPath, immutable] },
  IngressClassParametersReference: {
    ...reference,
    $: checkParameters,
    scope: alwaysOneOf("Cluster", "Namespace"),
  },

  NetworkPolicySpec: {
    podSelector: labelSelector,
    policyTypes: [
      unchecked,
      (types) =>
        types.items.length > 2
          ? types.invalid("may not specify more than two policyTypes")
          : each(alwaysOneOf("Ingress", "Egress"))(types),
    ],
  },
  NetworkPolicyPort: { $: checkPolicyPort },
  NetworkPolicyPeer: {
    $(peer) {
      if (peer.keys.length === 0) peer.required("must specify a peer");
      else if (peer.keys.length > 1 && peer.at("ipBlock").isSet)
        peer.forbidden("may not specify both ipBlock and another peer");
    },
    namespaceSelector: labelSelector,
    podSelector: labelSelector,
  },
  IPBlock: { $: checkBlock },

  IPAddressSpec: { parentRef: [required, immutable] },
  ParentReference: {
    group: named(dnsSubdomain),
    name: segment,
    namespace: named(pathSegment),
    resource: segment,
  },
  ServiceCIDRSpec: { cidrs: [requiredBecause("at least one CIDR required"), each(cidr)] },
});
