import { dns1035Label, dnsSubdomain, pathSegment, qualifiedName } from "../../../../meta/names.js";
import {
  alwaysNamed,
  between,
  each,
  labelSelector,
  maxItems,
  named,
  oneOf,
  required,
  requiredBecause,
  unique,
  when,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import {
  type Check,
  check,
  rulesOf,
  seenAs,
  type TypeRules,
  unchecked,
} from "../../../../schema/rules/rules.js";
import { ifGiven, namedInAnyCase, textsOf, wildcardAlone } from "./common.js";
import { alwaysOneOf } from "./pods/common.js";

function checkResources(list: Field): void {
  const all = textsOf(list);
  for (const [i, item] of list.items.entries()) {
    const [resource, sub] = item.text.split(/\/(.*)/);
    for (const wider of sub === undefined ? [] : [`${resource}/*`, `*/${sub}`])
      if (all.slice(0, i).includes(wider))
        item.invalid(`if '${wider}' is present, must not specify ${item.text}`);
  }
  if (all.length > 1 && all.includes("*/*"))
    list.invalid("if '*/*' is present, must not specify other resources");
  // The server only looks at the last that has no subresource.
  const plain = all.filter((name) => name && !name.includes("/"));
  if (plain.includes("*") && plain.at(-1) !== "*")
    list.invalid("if '*' is present, must not specify other resources without subresources");
}

const rule: TypeRules = {
  apiGroups: [required, wildcardAlone("API groups")],
  apiVersions: [required, wildcardAlone("API versions"), each(required)],
  operations: [
    required,
    wildcardAlone("operations"),
    each(alwaysOneOf("*", "CONNECT", "CREATE", "DELETE", "UPDATE")),
    unchecked,
  ],
  resources: [required, each(required), checkResources],
  scope: oneOf("*", "Cluster", "Namespaced"),
};

const FORM = "; desired format: https://host[/path]";

function checkUrl(url: Field): void {
  const [, scheme = "", user, host = "", query, fragment] =
    /^(?:([a-z][-+.a-z\d]*):)?(?:\/\/(?:([^/?#]*)@)?([^/?#]*))?[^?#]*(?:\?([^#]*))?(?:#(.*))?/is.exec(
      url.text,
    ) ?? [];
  if (scheme.toLowerCase() !== "https")
    url.invalid(`'https' is the only allowed URL scheme${FORM}`, scheme);
  if (!host) url.invalid(`host must be specified${FORM}`, host);
  if (user !== undefined) url.invalid("user information is not permitted in the URL", "<redacted>");
  if (fragment) url.invalid("fragments are not permitted in the URL", fragment);
  if (query) url.invalid("query parameters are not permitted in the URL", query);
}

function checkServicePath(path: Field): void {
  if (!path.isSet || path.text === "/") return;
  if (!path.text.startsWith("/")) path.invalid("must start with a '/'");
  for (const [i, step] of path.text.slice(1).replace(/\/$/, "").split("/").entries()) {
    if (!step) path.invalid(`segment[${i}] may not be empty`);
    else for (const fault of dnsSubdomain(step)) path.invalid(`segment[${i}]: ${fault}`);
  }
}

const servicePort = between(1, 65_535, "port is not valid: must be between 1 and 65535, inclusive");
const matchConditions = [maxItems(64), unique("name")];
const selectors = { namespaceSelector: labelSelector, objectSelector: labelSelector };

const webhook: TypeRules = {
  ...selectors,
  admissionReviewVersions: [
    requiredBecause("must specify one of v1, v1beta1"),
    each(alwaysNamed(dns1035Label)),
    (list) => {
      const all = textsOf(list);
      for (const [i, item] of list.items.entries())
        if (all.indexOf(item.text) < i) item.invalid("duplicate version");
      if (all.length > 0 && !all.includes("v1") && !all.includes("v1beta1"))
        list.invalid("must include at least one of v1, v1beta1");
    },
  ],
  clientConfig: [
    seenAs((config) => (config.at("url").value === undefined ? config : undefined)),
    (config) => {
      const url = config.at("url");
      if ((url.value !== undefined) === config.at("service").isSet)
        config.required("exactly one of url or service is required");
      else if (url.value !== undefined) checkUrl(url);
    },
  ],
  matchConditions,
  name: [
    required,
    named(dnsSubdomain),
    (name) =>
      name.isSet &&
      name.text.split(".").length < 3 &&
      name.invalid("should be a domain with at least three segments separated by dots"),
  ],
  reinvocationPolicy: oneOf("IfNeeded", "Never"),
  sideEffects: [
    unchecked,
    requiredBecause("must specify one of None, NoneOnDryRun"),
    oneOf("None", "NoneOnDryRun"),
  ],
  timeoutSeconds: between(1, 30, "the timeout value must be between 1 and 30 seconds"),
};

/** An expression is not compiled here. */
const expression =
  (detail = ""): Check =>
  (field) =>
    field.text.trim() || field.required(detail);

function checkPolicy(spec: Field): void {
  const [validations, annotations] = [spec.at("validations"), spec.at("auditAnnotations")];
  const constraints = spec.at("matchConstraints");
  required(constraints.isSet ? constraints.at("resourceRules") : constraints);
  for (const list of validations.isSet || annotations.isSet ? [] : [validations, annotations])
    list.required("validations or auditAnnotations must contain at least one item");
}

function checkParamRef(reference: Field): void {
  const [name, selector] = [reference.at("name"), reference.at("selector")];
  if (!name.isSet && !selector.isSet)
    reference.required("one of name or selector must be specified");
  if (!name.isSet || !selector.isSet) return;
  name.forbidden("name and selector are mutually exclusive");
  selector.forbidden("name and selector are mutually exclusive");
}

function checkApiService(service: Field): void {
  const spec = service.at("spec");
  const [group, version, target] = [spec.at("group"), spec.at("version"), spec.at("service")];
  const [name, bundle] = [service.at("metadata", "name"), spec.at("caBundle")];
  const insecure = spec.at("insecureSkipTLSVerify");
  const expected = `${version.text}.${group.text}`;
  if (name.isSet && name.text !== expected)
    name.invalid(`must be \`spec.version+"."+spec.group\`: "${expected}"`);
  check(
    group,
    version.text === "v1"
      ? []
      : requiredBecause("only v1 may have an empty group and it better be legacy kube"),
  );
  if (!target.isSet) {
    if (bundle.isSet)
      bundle.invalid(
        "local APIServices may not have a caBundle",
        `${Buffer.byteLength(bundle.text, "base64")} bytes`,
      );
    if (insecure.value) insecure.invalid("local APIServices may not have insecureSkipTLSVerify");
  } else if (insecure.value && bundle.isSet)
    insecure.invalid("may not be true if caBundle is present");
}

/** The rules of webhook configurations, admission policies and APIServices. */
export const admissionRules = [
  rulesOf("admissionregistration.v1", {
    MutatingWebhookConfiguration: { webhooks: unique("name") },
    ValidatingWebhookConfiguration: { webhooks: unique("name") },
    MutatingWebhook: webhook,
    ValidatingWebhook: webhook,
    RuleWithOperations: rule,
    ServiceReference: {
      // The server reports each of these two at the other's path.
      name: (name) => required(name.named("namespace")),
      namespace: (namespace) => required(namespace.named("name")),
      path: checkServicePath,
      port: servicePort,
    },
    MatchCondition: { expression: expression(), name: [required, named(qualifiedName)] },

    ValidatingAdmissionPolicySpec: {
      $: checkPolicy,
      auditAnnotations: [maxItems(20), unique("key")],
      matchConditions,
    },
    MatchResources: selectors,
    NamedRuleWithOperations: { ...rule, resourceNames: [each(named(pathSegment)), unique()] },
    ParamKind: {
      apiVersion: [required, named((text) => dns1035Label(text.slice(text.indexOf("/") + 1)))],
      kind: [required, namedInAnyCase(dns1035Label)],
    },
    Validation: {
      expression: expression("expression is not specified"),
      reason: ifGiven(alwaysOneOf("Forbidden", "Invalid", "RequestEntityTooLarge")),
    },
    Variable: {
      expression: expression("expression is not specified"),
      name: [
        requiredBecause("name is not specified"),
        named((name) => (/^[_a-z]\w*$/i.test(name) ? [] : ["must be a valid CEL identifier"])),
      ],
    },
    AuditAnnotation: {
      key: alwaysNamed((key) => qualifiedName(`policy/${key}`)),
      valueExpression: expression("valueExpression is not specified"),
    },
    ValidatingAdmissionPolicyBindingSpec: {
      policyName: [required, named(dnsSubdomain)],
      validationActions: [
        requiredBecause("at least one validation action is required"),
        unique(),
        unchecked,
        each(alwaysOneOf("Audit", "Deny", "Warn")),
        when(
          (actions) => ["Deny", "Warn"].every((action) => textsOf(actions).includes(action)),
          (actions) =>
            actions.invalid(
              "must not contain both Deny and Warn (repeating the same validation failure information in the API response and headers serves no purpose)",
            ),
        ),
      ],
    },
    ParamRef: {
      $: checkParamRef,
      name: named(pathSegment),
      parameterNotFoundAction: [required, oneOf("Deny", "Allow")],
      selector: labelSelector,
    },
  }),
  rulesOf("io.k8s.kube-aggregator.pkg.apis.apiregistration.v1", {
    APIService: { $: checkApiService },
    APIServiceSpec: {
      group: named(dnsSubdomain),
      groupPriorityMinimum: between(1, 20_000, "must be positive and less than 20000"),
      version: alwaysNamed(dns1035Label),
      versionPriority: between(1, 1000, "must be positive and less than 1000"),
    },
    ServiceReference: { name: required, namespace: required, port: servicePort },
  }),
].flat();
