import { compareText } from "../../util/text.js";
import { isObject } from "../../util/json.js";
import { decodeJson } from "../../meta/decode.js";
import { stringifyJson } from "../../meta/encode.js";
import { isEmpty } from "../json.js";

/**
 * A set of paths, held as `fieldsV1` holds it. Keys are steps: `f:name`, `k:{"key":1}` or `v:1`.
 * A node is in the set itself if it is empty or has the key `.`. The empty set is `undefined`.
 */
export type FieldSet = FieldNode | undefined;

/** A node of a `FieldSet`. Nodes are shared, so they never change. */
export interface FieldNode {
  readonly [step: string]: FieldNode;
}

/** The set of just the path that leads to it. */
export const SELF: FieldNode = Object.freeze({});

/** Whether the path that leads to a node is in the set. */
export function hasSelf(set: FieldSet): boolean {
  return set !== undefined && ("." in set || isEmpty(set));
}

/** Gathers the sets below a node. */
export class SetBuilder {
  #children: Record<string, FieldNode> | undefined;

  add(step: string, child: FieldSet): void {
    if (child) (this.#children ??= {})[step] = child;
  }

  build(self = false): FieldSet {
    if (self && this.#children) this.#children["."] = SELF;
    return this.#children ?? (self ? SELF : undefined);
  }
}

function combine(
  a: FieldSet,
  b: FieldSet,
  keep: (inA: boolean, inB: boolean) => boolean,
): FieldSet {
  if (!a) return keep(false, true) ? b : undefined;
  if (!b) return keep(true, false) ? a : undefined;
  const result = new SetBuilder();
  for (const step in a) if (step !== ".") result.add(step, combine(a[step], b[step], keep));
  if (keep(false, true))
    for (const step in b) if (step !== "." && !a[step]) result.add(step, b[step]);
  return result.build(keep(hasSelf(a), hasSelf(b)));
}

/** The paths in either set. */
export function union(a: FieldSet, b: FieldSet): FieldSet {
  return combine(a, b, (inA, inB) => inA || inB);
}

/** The paths in both sets. */
export function intersection(a: FieldSet, b: FieldSet): FieldSet {
  return combine(a, b, (inA, inB) => inA && inB);
}

/** The paths in the first set only. */
export function difference(a: FieldSet, b: FieldSet): FieldSet {
  return combine(a, b, (inA, inB) => inA && !inB);
}

/** A set without the paths in `roots`, and without anything below them. */
export function withoutSubtrees(set: FieldSet, roots: FieldSet): FieldSet {
  if (!set || !roots) return set;
  if (hasSelf(roots)) return undefined;
  const result = new SetBuilder();
  for (const step in set)
    if (step !== ".") result.add(step, withoutSubtrees(set[step], roots[step]));
  return result.build(hasSelf(set));
}

/** The set of some paths, each a list of field names. */
export function setOf(paths: readonly (readonly string[])[]): FieldSet {
  return paths
    .map((path) => path.reduceRight<FieldNode>((child, name) => ({ [`f:${name}`]: child }), SELF))
    .reduce(union, undefined);
}

/** Whether JSON from a client is a well-formed `fieldsV1`. */
export function isFieldNode(value: unknown): value is FieldNode {
  return (
    isObject(value) &&
    Object.entries(value).every(
      ([step, child]) => /^(\.$|[fkvi]:)/.test(step) && isFieldNode(child),
    )
  );
}

/** A step as messages show it: `.name`, `[key=1]` or `[=1]`. */
export function describeStep(step: string): string {
  const text = step.slice(2);
  if (step.startsWith("f:")) return `.${text}`;
  if (!step.startsWith("k:")) return `[=${stringifyJson(decodeJson(text))}]`;
  const keys = Object.entries(decodeJson(text) as object);
  return `[${keys.map(([key, value]) => `${key}=${stringifyJson(value)}`).join()}]`;
}

/** The paths in a set, as messages show them. At each level, members come before what is deeper. */
export function describePaths(set: FieldSet, prefix = ""): string[] {
  const children = Object.entries(set ?? {})
    .filter(([step]) => step !== ".")
    .sort(([a], [b]) => compareText(a, b))
    .map(([step, child]) => ({ path: prefix + describeStep(step), child }));
  const paths = children.filter(({ child }) => hasSelf(child)).map(({ path }) => path);
  // A loop takes less of the stack than `flatMap`, which a deeply nested object needs.
  for (const { path, child } of children)
    for (const below of describePaths(child, path)) paths.push(below);
  return paths;
}
