import { namespaceRoleOf } from "../../runtime/controller/rbac/binding-keeper.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import type { RulesIn } from "../../runtime/testing/fake/rbac/rules.js";
import type { Installation } from "../local/installation.js";

interface Binding extends UnknownObject {
  roleRef?: { kind: string; name: string };
  subjects?: { kind: string; name: string; namespace?: string }[];
}

/** The fake reads no bindings, so it is given the rules of the roles that are bound to the operator. */
export function rulesOf({ rbac, serviceAccount, namespace: home }: Installation): RulesIn[] {
  // On a real server, its user binds this one in each namespace that the operator's selector chooses.
  const selected = {
    metadata: {},
    roleRef: { kind: "ClusterRole", name: namespaceRoleOf(serviceAccount) },
    subjects: [{ kind: "ServiceAccount", name: serviceAccount, namespace: home }],
  };
  return ([...rbac, selected] as Binding[]).flatMap(
    ({ metadata: { namespace }, roleRef, subjects = [] }) => {
      const isOurs = subjects.some(
        (each) =>
          each.kind === "ServiceAccount" &&
          each.name === serviceAccount &&
          (each.namespace ?? namespace) === home,
      );
      const role = rbac.find(
        ({ kind, metadata }) =>
          kind === roleRef?.kind &&
          metadata.name === roleRef.name &&
          (kind === "ClusterRole" || metadata.namespace === namespace),
      );
      return isOurs && role?.rules ? [{ namespace, rules: role.rules as RulesIn["rules"] }] : [];
    },
  );
}
