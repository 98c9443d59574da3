import { dirname } from "node:path";
import type { PolicyRule } from "../../runtime/controller/rbac/permissions.js";
import { InputError } from "../../runtime/manifests/index.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { clone, type Fields } from "../../runtime/util/json.js";
import { changedImage } from "../scaffold/images.js";
import { layout } from "../scaffold/layout.js";
import { needsOneReplica, ONE_AT_A_TIME } from "../scaffold/manifests/apis.js";
import { apiObjects } from "./apis.js";
import { type Csv, type Finding, type Permission, withoutNamespace } from "./model.js";
import { merged } from "./owned.js";
import type { Sources } from "./sources.js";
import { CERT_DIR, WEBHOOK_PORT } from "./webhooks.js";

interface Container {
  name: string;
  image: string;
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: Fields }[];
  ports?: { name?: string; containerPort: number }[];
}

interface PodSpec {
  serviceAccountName?: string;
  containers?: Container[];
  initContainers?: Container[];
}

interface Binding extends UnknownObject {
  roleRef?: { kind: string; name: string };
  subjects?: { kind: string; name: string; namespace?: string }[];
}

/** How OLM is to run the operator. */
export interface Install {
  readonly strategy: Csv["spec"]["install"];
  /** The name of the operator's Deployment. */
  readonly deployment: string;
  readonly images: readonly { name: string; image: string }[];
  /** The objects that are not part of the strategy. */
  readonly objects: readonly UnknownObject[];
  readonly findings: readonly Finding[];
}

const RELATED_IMAGE = "RELATED_IMAGE_";

const podOf = ({ spec }: UnknownObject): PodSpec =>
  (spec as { template?: { spec?: PodSpec } } | undefined)?.template?.spec ?? {};

const containersOf = (deployment: UnknownObject): Container[] => {
  const { containers, initContainers } = podOf(deployment);
  return [...(containers ?? []), ...(initContainers ?? [])];
};

/** The image that Kustomize would deploy for a container. */
function deployedImage({ image }: Container, { imageChanges }: Sources): string {
  const { repository, tag, digest } = changedImage(image ?? "", imageChanges);
  return repository + (tag ? `:${tag}` : "") + (digest ? `@${digest}` : "");
}

/** Has the operator watch OLM's target namespaces, and serve with OLM's certificate. */
function adapt(container: Container, { webhooks, apis, variables }: Sources): void {
  const serves = webhooks.hooks.size > 0 || apis !== undefined;
  const fieldPath = "metadata.annotations['olm.targetNamespaces']";
  const added = [
    ...variables,
    { name: "WATCH_NAMESPACE", valueFrom: { fieldRef: { fieldPath } } },
    ...(serves ? [{ name: "WEBHOOK_CERT_DIR", value: CERT_DIR }] : []),
    ...(serves ? [{ name: "WEBHOOK_PORT", value: String(WEBHOOK_PORT) }] : []),
  ];
  const kept = container.env?.filter(({ name }) => !added.some((each) => each.name === name));
  container.env = [...(kept ?? []), ...added];
  container.args = [...(container.args ?? []), "--watch-namespaces=$(WATCH_NAMESPACE)"];
  if (!serves) return;
  const port = { name: "webhook", containerPort: WEBHOOK_PORT };
  container.ports = merged(
    container.ports ?? [],
    [port],
    (each) => each.name ?? `${each.containerPort}`,
  );
}

/** The images that a cluster without the internet must mirror. */
function imagesOf(deployment: UnknownObject): Install["images"] {
  return containersOf(deployment).flatMap(({ name, image, env = [] }) => [
    { name, image },
    ...env.flatMap(({ name: variable, value }) => {
      if (!value || !variable.startsWith(RELATED_IMAGE)) return [];
      const rest = variable.slice(RELATED_IMAGE.length);
      return { name: rest.toLowerCase().replaceAll("_", "-"), image: value };
    }),
  ]);
}

/** OLM grants in the targets whatever it grants at home. That matters where a rule reaches others' objects. */
function widened(homeRules: readonly PolicyRule[]): Finding[] {
  const broad = homeRules.filter(
    ({ resourceNames, verbs }) => !resourceNames && verbs.join() !== "create",
  );
  if (broad.length === 0) return [];
  const resources = [...new Set(broad.flatMap((rule) => rule.resources))].join(", ");
  return [
    {
      problem: `the rights on ${resources} that the operator needs in its own namespace hold in all that it watches`,
      remedy:
        "if that is too much, narrow them with `names`, or turn off the install mode AllNamespaces",
      isWarning: true,
    },
  ];
}

/** OLM makes a Deployment's ServiceAccount from its name alone. */
function lostFrom({ kind, metadata, ...fields }: UnknownObject): Finding[] {
  if (kind !== "ServiceAccount") return [];
  const lost = Object.keys(fields).filter((field) => field !== "apiVersion");
  if (metadata.annotations) lost.push("annotations");
  if (lost.length === 0) return [];
  return [
    {
      problem: `OLM makes the ServiceAccount ${metadata.name} itself, without its ${lost.join(" and ")}`,
      remedy: `say that in the Deployment's pod, or in a patch in ${dirname(layout.kustomization)}, which only Kustomize reads`,
    },
  ];
}

/** The install strategy, from the project's Deployments, its derived rules and its hand-written roles. */
export function installOf(sources: Sources, image: string): Install {
  const { name, namespace } = sources;
  const deployments = sources.objects
    .filter(({ kind }) => kind === "Deployment")
    .map((each) => clone(each) as UnknownObject);
  const own = deployments.find((each) => podOf(each).serviceAccountName === name);
  const containers = (own && podOf(own).containers) ?? [];
  const container =
    containers.length === 1 ? containers[0] : containers.find((each) => each.name === "operator");
  if (!own || !container)
    throw new InputError(
      `${dirname(layout.manager)} must have a Deployment with \`serviceAccountName: ${name}\` and a container named operator`,
    );
  // Other containers may run the operator's image too, such as one that migrates a database first.
  const ownImage = deployedImage(container, sources);
  for (const each of deployments.flatMap(containersOf)) {
    const deployed = deployedImage(each, sources);
    each.image = deployed === ownImage ? image : deployed;
  }
  adapt(container, sources);
  if (sources.apis && needsOneReplica(sources.apis))
    Object.assign(own.spec as Fields, { replicas: 1, strategy: ONE_AT_A_TIME });

  const accounts = new Set(deployments.flatMap((each) => podOf(each).serviceAccountName ?? []));
  const rules = new Map([[name, [...sources.rules, ...sources.homeRules]]]);
  const clusterRules = new Map([[name, [...sources.clusterRules]]]);
  const homeRules = [...sources.homeRules];
  const findings: Finding[] = [];
  const grant = (account: string, granted: readonly PolicyRule[], place?: string): void => {
    const into = place === "" ? rules : clusterRules;
    into.set(account, [...(into.get(account) ?? []), ...granted]);
    if (!place) return;
    const resources = [...new Set(granted.flatMap((rule) => rule.resources))].join(", ");
    findings.push({
      problem: `OLM cannot grant rights in ${place} alone, so those on ${resources} hold in the whole cluster`,
      remedy:
        "if that is too much, do this work in the operator's own namespace or those that it watches",
      isWarning: true,
    });
  };
  for (const [place, granted] of sources.rulesElsewhere) grant(name, granted, place);
  // OLM itself binds the cluster's roles with which an API server checks its callers.
  for (const { kind, rules: granted } of apiObjects(sources, namespace))
    if (kind === "ClusterRole") grant(name, granted as PolicyRule[]);

  // A binding names its subjects' namespace, which is not known yet. OLM writes these itself.
  const absorbed = new Set<UnknownObject>();
  const stillBound = new Set<UnknownObject | undefined>();
  for (const binding of sources.objects as Binding[]) {
    const { kind, metadata, roleRef, subjects = [] } = binding;
    if (!/^(Cluster)?RoleBinding$/.test(kind)) continue;
    const role = sources.objects.find(
      (each) => each.kind === roleRef?.kind && each.metadata.name === roleRef.name,
    );
    const ours = subjects.filter(
      (each) => each.kind === "ServiceAccount" && accounts.has(each.name),
    );
    if (ours.length === 0) stillBound.add(role);
    else if (role?.rules && ours.length === subjects.length) {
      const { namespace: where = namespace } = metadata;
      const place = kind === "ClusterRoleBinding" ? undefined : where === namespace ? "" : where;
      for (const subject of ours) grant(subject.name, role.rules as PolicyRule[], place);
      if (place === "") homeRules.push(...(role.rules as PolicyRule[]));
      absorbed.add(binding).add(role);
    } else {
      findings.push({
        problem: `the ${kind} ${metadata.name} cannot follow the operator into the namespace that OLM's user chooses`,
        remedy:
          "declare its rules with manager.allow(), or bind only the operator to a role in the same folder",
      });
    }
  }

  const isOlms = ({ kind, metadata }: UnknownObject): boolean =>
    kind === "Namespace" ||
    kind === "Deployment" ||
    (kind === "ServiceAccount" && accounts.has(metadata.name ?? ""));
  // OLM makes only the ServiceAccounts that have an entry, and fails with none in `permissions`.
  const permissions = [...accounts].map((account): Permission => ({
    serviceAccountName: account,
    rules: rules.get(account) ?? [],
  }));
  const clusterPermissions = [...clusterRules]
    .map(([account, granted]): Permission => ({ serviceAccountName: account, rules: granted }))
    .filter((permission) => permission.rules.length > 0);
  const specs = deployments.map(({ metadata, spec }) => ({
    name: metadata.name ?? "",
    ...(metadata.labels && { label: metadata.labels }),
    spec: spec as Fields,
  }));
  return {
    strategy: {
      strategy: "deployment",
      spec: { deployments: specs, permissions, clusterPermissions },
    },
    deployment: own.metadata.name ?? "",
    images: deployments.flatMap(imagesOf),
    objects: [...sources.supporting, ...sources.objects]
      .filter((each) => !isOlms(each) && (!absorbed.has(each) || stillBound.has(each)))
      .map(withoutNamespace),
    findings: [
      ...widened(homeRules),
      ...findings,
      ...sources.objects.filter(isOlms).flatMap(lostFrom),
    ],
  };
}
