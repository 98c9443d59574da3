import { type Access, resourcePathOf } from "../../../apiserver/access.js";
import { checkOptions, type OptionNames } from "../../../util/options.js";

/** One rule of a Role or a ClusterRole. */
export interface Rule {
  /** What may be done. */
  readonly verbs: readonly string[];
  /** The API groups. The core group is `""`. */
  readonly apiGroups?: readonly string[] | undefined;
  /** Plurals, each perhaps with a subresource. */
  readonly resources?: readonly string[] | undefined;
  /** Only the objects of these names. */
  readonly resourceNames?: readonly string[] | undefined;
  /** Paths that name no resource, such as `/metrics`. */
  readonly nonResourceURLs?: readonly string[] | undefined;
}

/** Rules that hold in one namespace, as a Role's do, or everywhere if it names none. */
export interface RulesIn {
  /** The namespace in which they hold. */
  readonly namespace?: string | undefined;
  /** Rules for selected namespaces hold in all, as if each had its RoleBinding. */
  readonly selected?: true | undefined;
  /** What is allowed there. */
  readonly rules: readonly Rule[];
}

/** What someone may do: plain rules, which hold everywhere, or what `manager.rules()` gives. */
export type Rules = readonly (Rule | RulesIn)[];

const RULE_FIELDS: OptionNames<Rule> = {
  verbs: true,
  apiGroups: true,
  resources: true,
  resourceNames: true,
  nonResourceURLs: true,
};

/** Throws on a rule that a server would not store, since it would silently allow nothing. */
export function checkRules(all: Rules, path = "rules"): void {
  if (!Array.isArray(all as unknown)) throw new TypeError(`${path} must be a list`);
  for (const [index, entry] of all.entries()) {
    const place = `${path}[${index}]`;
    if (path === "rules" && (entry as Partial<RulesIn> | undefined)?.rules) {
      checkOptions(place, entry as RulesIn, { namespace: true, selected: true, rules: true });
      checkRules((entry as RulesIn).rules, `${place}.rules`);
      continue;
    }
    const rule = entry as Rule;
    checkOptions(place, rule, RULE_FIELDS);
    const needed = rule.nonResourceURLs ? ["verbs"] : ["verbs", "apiGroups", "resources"];
    for (const field of Object.keys(RULE_FIELDS) as (keyof Rule)[]) {
      const list = rule[field] ?? [];
      if (!Array.isArray(list) || list.some((each) => typeof each !== "string"))
        throw new TypeError(`${place}.${field} must be a list of strings`);
      if (list.length === 0 && needed.includes(field))
        throw new TypeError(`${place} needs at least one of ${field}`);
    }
  }
}

/** Whether some rule holds for a namespace and meets a test. An empty namespace is the whole cluster. */
export function someRule(all: Rules, namespace: string, test: (rule: Rule) => boolean): boolean {
  return all.some((entry) =>
    "rules" in entry
      ? (!entry.namespace || entry.namespace === namespace) && entry.rules.some(test)
      : test(entry),
  );
}

/** Whether a rule's list has a value, or the wildcard. */
export function lists(list: readonly string[] | undefined, value: string): boolean {
  return list !== undefined && (list.includes(value) || list.includes("*"));
}

/** Whether rules allow an access. */
export function allows(all: Rules, access: Access): boolean {
  const { verb, group, subresource, namespace, name } = access;
  const path = resourcePathOf(access);
  return someRule(
    all,
    namespace,
    ({ verbs, apiGroups, resources = [], resourceNames = [] }) =>
      lists(verbs, verb) &&
      lists(apiGroups, group) &&
      (lists(resources, path) || (subresource !== "" && resources.includes(`*/${subresource}`))) &&
      (resourceNames.length === 0 || resourceNames.includes(name)),
  );
}
