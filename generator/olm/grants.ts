import type { UnknownObject } from "../../runtime/meta/object.js";
import type { Csv, Permission } from "./model.js";

const GROUP = "rbac.authorization.k8s.io";

/**
 * The ServiceAccounts, roles and bindings that stand for a ClusterServiceVersion's permissions.
 * As under OLM, `permissions` hold in the operator's namespace and in each target, and in the whole
 * cluster where there are no targets.
 */
export function grantsOf({ spec }: Csv, home: string, targets: readonly string[]): UnknownObject[] {
  const { permissions, clusterPermissions } = spec.install.spec;
  const grant = (
    { serviceAccountName, rules }: Permission,
    suffix: string,
    namespace?: string,
  ): UnknownObject[] => {
    const apiVersion = `${GROUP}/v1`;
    const kind = namespace ? "Role" : "ClusterRole";
    const metadata = { name: `${serviceAccountName}-${suffix}`, ...(namespace && { namespace }) };
    const roleRef = { apiGroup: GROUP, kind, name: metadata.name };
    const subjects = [{ kind: "ServiceAccount", name: serviceAccountName, namespace: home }];
    return [
      { apiVersion, kind, metadata, rules },
      { apiVersion, kind: `${kind}Binding`, metadata, roleRef, subjects },
    ];
  };
  const seesNamespaces = {
    apiGroups: [""],
    resources: ["namespaces"],
    verbs: ["get", "list", "watch"],
  };
  return [
    ...permissions.flatMap((permission) => [
      {
        apiVersion: "v1",
        kind: "ServiceAccount",
        metadata: { name: permission.serviceAccountName, namespace: home },
      },
      ...(targets.length === 0
        ? grant({ ...permission, rules: [...permission.rules, seesNamespaces] }, "permissions")
        : [...new Set([home, ...targets])].flatMap((each) =>
            grant(permission, "permissions", each),
          )),
    ]),
    ...clusterPermissions.flatMap((permission) => grant(permission, "cluster-permissions")),
  ];
}
