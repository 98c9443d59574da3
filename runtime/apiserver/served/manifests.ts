import type { UnknownObject } from "../../meta/object.js";
import { byVersionPriority } from "../../meta/versions.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import { type Apis, checkApis, storesInNamespaces } from "./apis.js";

/** How the main apiserver reaches an `ApiServer`, and why it trusts it. */
export interface ApiServiceTarget {
  /** The operator's name, which starts those of the roles and bindings. */
  readonly name: string;
  /** The port is 443 by default. The certificate must be for `NAME.NAMESPACE.svc`. */
  readonly service: { readonly namespace: string; readonly name: string; readonly port?: number };
  /** The pods' ServiceAccount, in the Service's namespace. `name` by default. */
  readonly serviceAccount?: string;
  /** A cert-manager Certificate, as `namespace/name`, whose authority cert-manager fills in. */
  readonly certificate?: string;
  /** The authority's certificates in PEM, where nothing fills them in. */
  readonly ca?: string;
}

const TARGET: OptionNames<ApiServiceTarget> = {
  name: true,
  service: true,
  serviceAccount: true,
  certificate: true,
  ca: true,
};

/** Where an `ApiServer` listens by default. */
export const API_PORT = 7443;

const RBAC = "rbac.authorization.k8s.io";

/** As CRDs have them. Among equals, the main apiserver prefers a version by its name. */
const GROUP_PRIORITY = 1000;
const VERSION_PRIORITY = 100;

/** The roles with which an `ApiServer` checks callers and namespaces, and an APIService for each version. */
export function apiServiceManifests(apis: Apis, target: ApiServiceTarget): UnknownObject[] {
  checkApis("apiServiceManifests", apis);
  checkOptions("An API target", target, TARGET);
  const fields = { namespace: true, name: true, port: true } as const;
  checkOptions("An API target's service", target.service, fields);
  return [...roles(apis, target), ...apiServices(apis, target)];
}

function roles(apis: Apis, target: ApiServiceTarget): UnknownObject[] {
  const { name: owner, service, serviceAccount = owner } = target;
  const apiVersion = `${RBAC}/v1`;
  const binding = (name: string, role: string, namespace?: string): UnknownObject => ({
    apiVersion,
    kind: namespace ? "RoleBinding" : "ClusterRoleBinding",
    metadata: { name, ...(namespace && { namespace }) },
    roleRef: { apiGroup: RBAC, kind: namespace ? "Role" : "ClusterRole", name: role },
    subjects: [{ kind: "ServiceAccount", name: serviceAccount, namespace: service.namespace }],
  });
  const delegation = [
    binding(`${owner}-auth-delegator`, "system:auth-delegator"),
    binding(`${owner}-auth-reader`, "extension-apiserver-authentication-reader", "kube-system"),
  ];
  if (!storesInNamespaces(apis)) return delegation;
  const name = `${owner}-namespace-reader`;
  const rules = [{ apiGroups: [""], resources: ["namespaces"], verbs: ["get", "list", "watch"] }];
  const role = { apiVersion, kind: "ClusterRole", metadata: { name }, rules };
  return [...delegation, role, binding(name, name)];
}

function apiServices(apis: Apis, { service, certificate, ca }: ApiServiceTarget): UnknownObject[] {
  const groups = new Map<string, Set<string>>();
  for (const { resource } of [...apis.served.values()].flatMap(({ kinds }) => kinds))
    groups.set(resource.group, (groups.get(resource.group) ?? new Set()).add(resource.version));
  const annotations = certificate && { "cert-manager.io/inject-ca-from": certificate };
  return [...groups].flatMap(([group, versions]) =>
    [...versions].sort(byVersionPriority).map((version) => ({
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: `${version}.${group}`, ...(annotations && { annotations }) },
      spec: {
        group,
        version,
        groupPriorityMinimum: GROUP_PRIORITY,
        versionPriority: VERSION_PRIORITY,
        service: { port: 443, ...service },
        ...(ca && { caBundle: Buffer.from(ca).toString("base64") }),
      },
    })),
  );
}
