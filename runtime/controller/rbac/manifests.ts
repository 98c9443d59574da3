import { Connection } from "../../client/connection.js";
import type { UnknownObject } from "../../meta/object.js";
import type { Transport } from "../../transport/transport.js";
import { Manager } from "../manager/manager.js";
import type { Operator } from "../operator.js";
import { namespaceRoleOf } from "./binding-keeper.js";

/** Whom the roles are for. */
export interface RbacOptions {
  /** Where the operator runs: the namespace of its ServiceAccount and, by default, of its Lease. */
  namespace: string;
  /** The operator's name by default. */
  serviceAccount?: string | undefined;
}

const GROUP = "rbac.authorization.k8s.io";

const offline: Transport = {
  host: "offline",
  send: () =>
    Promise.reject(
      new Error(
        "setup() made a request, but RBAC is derived with no cluster: move it into a runnable",
      ),
    ),
  close: () => Promise.resolve(),
};

/** The ServiceAccount, roles and bindings that an operator needs, from what its `setup` declares. */
export async function rbacManifests(
  operator: Operator,
  { namespace: home, serviceAccount = operator.name }: RbacOptions,
): Promise<UnknownObject[]> {
  const manager = new Manager(new Connection(offline, { namespace: home }), operator);
  await operator.setup(manager);
  const { name } = operator;
  const account = { name: serviceAccount, namespace: home };
  const roles = manager.rules().flatMap(({ namespace, selected, rules }): UnknownObject[] => {
    const apiVersion = `${GROUP}/v1`;
    // RBAC cannot select namespaces, so each one gets a RoleBinding to this from whoever labels it.
    if (selected)
      return [
        { apiVersion, kind: "ClusterRole", metadata: { name: namespaceRoleOf(name) }, rules },
      ];
    const kind = namespace === undefined ? "ClusterRole" : "Role";
    const metadata = namespace === undefined ? { name } : { name, namespace };
    return [
      { apiVersion, kind, metadata, rules },
      {
        apiVersion,
        kind: `${kind}Binding`,
        metadata,
        roleRef: { apiGroup: GROUP, kind, name },
        subjects: [{ kind: "ServiceAccount", ...account }],
      },
    ];
  });
  return [{ apiVersion: "v1", kind: "ServiceAccount", metadata: account }, ...roles];
}

/** `rbacManifests` as one YAML file. */
export async function renderRbac(operator: Operator, options: RbacOptions): Promise<string> {
  const [{ dump }, manifests] = await Promise.all([
    import("js-yaml"),
    rbacManifests(operator, options),
  ]);
  const header = "# Derived from what the operator declares. Its --print-rbac writes this file.\n";
  return (
    header +
    manifests.map((each) => dump(each, { flowLevel: 3, quoteStyle: "double" })).join("---\n")
  );
}
