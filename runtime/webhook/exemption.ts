// While a webhook is down, the apiserver refuses all that it matches. If that includes what its own
// pods need in order to start, it stays down. This derives a condition that leaves those requests out.
import { type AdmissionRule, namesResource } from "./hooks.js";

/** What belongs to the operator that serves some webhooks. */
export interface OwnObjects {
  readonly namespace: string;
  /** The ServiceAccount of its pods. */
  readonly serviceAccount: string;
  /** The names of its Deployment, Service, certificates and so on. */
  readonly names: readonly string[];
}

/** Resources of one group, as a rule names them, and the CEL that recognises the operator's own. */
type Need = readonly [group: string, resources: readonly string[], test: string];

/** JSON's literals are CEL's too. */
const cel = (value: string | readonly string[]): string => JSON.stringify(value);

const USER = "request.userInfo.username";
const NAME = 'request.?name.orValue("")';
const field = (path: string): string =>
  `(object == null ? oldObject : object).?${path.replaceAll(".", ".?")}.orValue("")`;

function needsOf({ namespace, serviceAccount, names }: OwnObjects): Need[] {
  // No label counts, as anyone can set one. Whoever can write in this namespace could stop the operator anyway.
  const here = (test: string): string =>
    `request.?namespace.orValue("") == ${cel(namespace)} && (${test})`;
  const runsAsIt = (spec: string): string =>
    here(`${field(`${spec}.serviceAccountName`)} == ${cel(serviceAccount)}`);
  const named = `${NAME} in ${cel(names)}`;
  const prefixes = cel(names.map((name) => `${name}-`));
  const generated = `${field("metadata.generateName")} in ${prefixes}`;
  const derived = `${prefixes}.exists(prefix, ${NAME}.startsWith(prefix))`;
  // The controller manager and the scheduler do nothing without their Leases, and a node needs its own.
  const electors = cel([
    `system:serviceaccount:${namespace}:${serviceAccount}`,
    "system:kube-controller-manager",
    "system:kube-scheduler",
  ]);
  const workloads = ["deployments", "replicasets", "daemonsets", "statefulsets"];
  return [
    ["", withStatus(["pods"]), runsAsIt("spec")],
    ["", ["pods/binding"], here(derived)],
    ["apps", withStatus(workloads), runsAsIt("spec.template.spec")],
    ["apps", ["deployments/scale", "statefulsets/scale"], here(named)],
    ["apps", ["controllerrevisions"], here(derived)],
    ["", ["services", "endpoints", "serviceaccounts", "serviceaccounts/token"], here(named)],
    // The apiserver makes one for each Service.
    ["networking.k8s.io", ["ipaddresses"], `${USER} == "system:apiserver"`],
    ["discovery.k8s.io", ["endpointslices"], here(generated)],
    // Every pod mounts that one.
    ["", ["configmaps"], here(`${named} || ${NAME} == "kube-root-ca.crt"`)],
    // cert-manager keeps the next private key under a generated name.
    ["", ["secrets"], here(`${named} || ${generated}`)],
    ["cert-manager.io", withStatus(["issuers", "certificates"]), here(named)],
    ["cert-manager.io", withStatus(["certificaterequests"]), here(`${derived} || ${generated}`)],
    [
      "coordination.k8s.io",
      ["leases"],
      `${USER} in ${electors} || ${USER}.startsWith("system:node:") || ${here(named)}`,
    ],
  ];
}

function withStatus(resources: readonly string[]): string[] {
  return resources.flatMap((plural) => [plural, `${plural}/status`]);
}

/** The match condition for a webhook with these rules, or none if they cannot keep the operator from starting. */
export function exemptionFor(
  rules: readonly AdmissionRule[],
  own: OwnObjects,
): { name: string; expression: string } | undefined {
  const requested =
    'request.resource.resource + request.?subResource.optMap(name, "/" + name).orValue("")';
  const clauses = needsOf(own).flatMap(([group, resources, test]) => {
    const matched = resources.filter((each) =>
      rules.some((rule) => namesResource(rule, group, each)),
    );
    if (matched.length === 0) return [];
    return `!(request.resource.group == ${cel(group)} && ${requested} in ${cel(matched)} && (${test}))`;
  });
  if (clauses.length === 0) return undefined;
  return { name: "not-needed-to-start-the-operator", expression: clauses.join(" &&\n") };
}
