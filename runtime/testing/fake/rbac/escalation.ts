import type { Target, Write } from "../../../apiserver/api.js";
import { forbidden, notFound } from "../../../apiserver/status.js";
import type { MemoryStore } from "../../../apiserver/storage/memory.js";
import { joinKey } from "../../../meta/keys.js";
import type { UnknownObject } from "../../../meta/object.js";
import { deepEqual } from "../../../util/json.js";
import { allows, lists, type Rule, type Rules, someRule } from "./rules.js";

const GROUP = "rbac.authorization.k8s.io";

/** Refuses a role or a binding that grants more than its author has, unless they may `escalate` or `bind`. */
export function refuseEscalation(
  store: MemoryStore,
  held: Rules,
  { kind, namespace, name, user }: Target,
  { object, old }: Write,
): void {
  if (kind.resource.group !== GROUP || !object || (old && onlyCollects(object, old))) return;
  const reference = object.roleRef as { kind: string; name: string } | undefined;
  const resource = reference ? `${reference.kind.toLowerCase()}s` : kind.resource.plural;
  const access = { group: GROUP, resource, subresource: "", namespace };
  const verb = reference ? "bind" : "escalate";
  if (allows(held, { ...access, verb, name: reference?.name ?? name })) return;

  const key = joinKey(reference?.kind === "Role" ? namespace : "", reference?.name ?? "");
  const role = reference ? store.get(`${resource}.${GROUP}`, key) : object;
  if (!role) throw notFound(kind.resource, reference?.name ?? "");
  const missing = ((role.rules ?? []) as Rule[]).flatMap((rule) => lacking(held, namespace, rule));
  if (missing.length === 0) return;
  const who = `user "${user.username}" (groups=${quoted(user.groups ?? [])})`;
  const why = `${who} is attempting to grant RBAC permissions not currently held:`;
  throw forbidden(kind.resource, name, [why, ...[...new Set(missing)].sort()].join("\n"));
}

/** Anyone who may update a role can change what the garbage collector reads. */
function onlyCollects(object: UnknownObject, old: UnknownObject): boolean {
  const ignored = { ownerReferences: 0, finalizers: 0, managedFields: 0 };
  const rest = (each: UnknownObject): object => ({
    ...each,
    metadata: { ...each.metadata, ...ignored },
  });
  return deepEqual(rest(object), rest(old));
}

const quoted = (list: readonly string[]): string =>
  `[${list.map((each) => JSON.stringify(each)).join(" ")}]`;

/** The parts of a rule that are not held, as the server prints them. */
function lacking(held: Rules, namespace: string, rule: Rule): string[] {
  const { apiGroups = [], resources = [], resourceNames = [], nonResourceURLs = [] } = rule;
  const describe = (subject: string, has: (verb: string) => boolean): string[] => {
    const verbs = rule.verbs.filter((verb) => !has(verb));
    return verbs.length > 0 ? [`{${subject}, Verbs:${quoted(verbs)}}`] : [];
  };
  const ofResource = (group: string, path: string, name: string): string[] => {
    const [resource = "", subresource = ""] = path.split("/");
    const named = name && `, ResourceNames:${quoted([name])}`;
    return describe(`APIGroups:${quoted([group])}, Resources:${quoted([path])}${named}`, (verb) =>
      allows(held, { verb, group, resource, subresource, namespace, name }));
  };
  const ofUrl = (url: string): string[] => {
    const fits = (pattern: string): boolean =>
      pattern.endsWith("*") ? url.startsWith(pattern.slice(0, -1)) : pattern === url;
    return describe(`NonResourceURLs:${quoted([url])}`, (verb) =>
      someRule(held, "", (each) => lists(each.verbs, verb) && !!each.nonResourceURLs?.some(fits)));
  };
  const names = resourceNames.length > 0 ? resourceNames : [""];
  return [
    ...apiGroups.flatMap((group) =>
      resources.flatMap((path) => names.flatMap((name) => ofResource(group, path, name))),
    ),
    ...nonResourceURLs.flatMap(ofUrl),
  ];
}
