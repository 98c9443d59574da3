import type { StatusCause } from "../../../meta/status.js";
import { deepEqual, type Fields, fieldPath, getField, isObject } from "../../../util/json.js";
import type { Transition } from "./transition.js";

/** A field or list item that we do not want, and that may be why the server refuses what we do want. */
export interface Obstacle {
  readonly path: string;
  /** Takes it out of the transition's target. Returns the function that puts it back. */
  remove(): () => void;
}

type Step = string | number;

/** How the server and CEL rules say that fields exclude each other. No reason code means just that. */
const EXCLUSIVE =
  /(may|must|can) ?(not|only) (be (specified|set|used)|specify|set)|only (allowed|one)|(more than|exactly|at most) (1|one)|mutually exclusive|\bboth\b/i;

/**
 * What a refusal points at, the likeliest first. Only something directly beside a wanted field or
 * item counts: trouble inside someone else's sidecar is no reason to remove it.
 */
export function obstaclesOf(transition: Transition, cause: StatusCause): Obstacle[] {
  const path = [...(cause.field ?? "").matchAll(/\[(\d+)\]|\[([^\]]+)\]|([^.[]+)/g)].map(
    ([, index, key, name]): Step => (index === undefined ? (key ?? name ?? "") : Number(index)),
  );
  const exclusive = EXCLUSIVE.test(cause.message ?? "");
  const parent = path.slice(0, -1);
  const named = exclusive || cause.reason === "FieldValueForbidden";
  return [
    ...(named ? unwantedFields(transition, parent, (name) => name === path.at(-1)) : []),
    ...rivalItems(transition, path),
    ...[path, parent].flatMap((place) => remnantAt(transition, place)),
    // A rule on a whole object can say anything, and is most likely broken by the field that we add.
    ...(exclusive || transition.extended.has(valueAt(transition.target, path))
      ? unwantedFields(transition, path, () => true)
      : []),
    ...(exclusive ? unwantedFields(transition, parent, (name) => name !== path.at(-1)) : []),
  ];
}

function valueAt(value: unknown, path: readonly Step[]): unknown {
  for (const step of path)
    value = typeof value === "object" && value ? getField(value as Fields, `${step}`) : undefined;
  return value;
}

/** Someone's timeout in a probe that we drop, for one, is invalid by itself. */
function remnantAt(transition: Transition, path: readonly Step[]): Obstacle[] {
  if (!transition.remnants.has(valueAt(transition.target, path))) return [];
  return unwantedFields(transition, path.slice(0, -1), (name) => name === path.at(-1));
}

function unwantedFields(
  { target, given }: Transition,
  path: readonly Step[],
  includes: (name: string) => boolean,
): Obstacle[] {
  const object = valueAt(target, path);
  const wanted = given.get(object);
  if (path.length === 0 || !isObject(object) || !isObject(wanted)) return [];
  return Object.keys(object)
    .filter((name) => getField(wanted, name) === undefined && includes(name))
    .map((name) => ({
      path: fieldPath([...path, name]),
      remove() {
        const value = object[name];
        delete object[name];
        return () => void (object[name] = value);
      },
    }));
}

/** Others' items that have the same value as one of ours in the refused field, or lack it as ours does. */
function rivalItems({ target, given }: Transition, path: readonly Step[]): Obstacle[] {
  const [listPath, [index, field]] = [path.slice(0, -2), path.slice(-2)];
  const list = valueAt(target, listPath);
  if (!Array.isArray(list) || !given.has(list) || index === undefined || field === undefined)
    return [];
  const refused = valueAt(list, [index, field]);
  const clashing = list.filter((item) => deepEqual(valueAt(item, [field]), refused));
  if (!clashing.some((item) => given.has(item))) return [];
  return clashing
    .filter((item) => !given.has(item))
    .map((item) => ({
      path: fieldPath([...listPath, list.indexOf(item)]),
      remove() {
        const at = list.indexOf(item);
        list.splice(at, 1);
        return () => void list.splice(at, 0, item);
      },
    }));
}
