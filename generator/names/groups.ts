import { InputError } from "../../runtime/manifests/index.js";
import { getField } from "../../runtime/util/json.js";
import { groupBy, groupName } from "../model.js";
import { inheritedNames, NameScope } from "./scope.js";
import { camelCase, identifier } from "./words.js";

/** What a group is called in code. */
export interface GroupAccessors {
  /** Starts the names of its clients: `certManager` in `certManagerV1`. */
  readonly alias: string;
  /** Its field in the informer factory: the alias, unless the factory has a member of that name. */
  readonly factoryField: string;
}

const factoryMembers = [...inheritedNames, "cache", "start", "waitForCacheSync"];

const labelsOf = (group: string): string[] => groupName(group).split(".");
const nameFrom = (group: string, labels: number): string =>
  identifier(camelCase(labelsOf(group).slice(0, labels).join(".")));

/** Names groups by their first labels, and says where one needed more. `aliases` pins names. */
export function nameGroups(
  groups: readonly string[],
  builtIn: ReadonlySet<string>,
  aliases: Readonly<Record<string, string>>,
): { names: Map<string, GroupAccessors>; notes: string[] } {
  const scope = new NameScope();
  const chosen = new Map<string, string>();
  const notes: string[] = [];
  for (const group of groups) {
    const pinned = getField(aliases, groupName(group));
    if (pinned === undefined) continue;
    if (scope.has(pinned)) throw new InputError(`aliases gives the name ${pinned} to two groups`);
    chosen.set(group, scope.claim(pinned));
  }
  for (const name of Object.keys(aliases)) {
    if (!groups.some((group) => groupName(group) === name)) {
      notes.push(`aliases has an entry for ${name}, which is not among the groups`);
    }
  }

  const rename = (group: string, what: string): void => {
    notes.push(`${groupName(group)} is ${what}; set aliases in the config to choose its name`);
  };
  for (let labels = 1; chosen.size < groups.length; labels++) {
    const open = groups.filter((group) => !chosen.has(group));
    for (const [name, rivals] of groupBy(open, (group) => nameFrom(group, labels))) {
      const builtIns = rivals.filter((group) => builtIn.has(group));
      const first = builtIns.length > 0 ? builtIns : rivals;
      const winner = first.length === 1 && !scope.has(name) ? first : [];
      const exhausted = rivals.filter((group) => labelsOf(group).length <= labels);
      for (const group of new Set([...winner, ...exhausted])) {
        const alias = scope.claim(name);
        chosen.set(group, alias);
        const plain = nameFrom(group, 1);
        if (alias !== plain)
          rename(group, `named ${alias}, as another group also starts with ${plain}`);
      }
    }
  }

  const fields = new NameScope([...factoryMembers, ...chosen.values()]);
  const names = new Map<string, GroupAccessors>();
  for (const [group, alias] of chosen) {
    const factoryField = factoryMembers.includes(alias) ? fields.claim(nameFrom(group, 2)) : alias;
    if (factoryField !== alias) {
      rename(group, `factory.${factoryField}, as the factory has its own ${alias}`);
    }
    names.set(group, { alias, factoryField });
  }
  return { names, notes };
}
