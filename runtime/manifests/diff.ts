import { dump } from "js-yaml";
import type { UnknownObject } from "../meta/object.js";
import type { Resource } from "../meta/resource.js";
import { isSecret } from "../meta/secret.js";
import { deepEqual, type Fields, getField, isObject } from "../util/json.js";
import { LAST_APPLIED } from "./client-side.js";
import { type ManifestChange, nameOf } from "./outcome.js";

/** Finding the shortest diff takes time by the square of this. Past it, the whole text is replaced. */
const MAX_EDITS = 1000;

/** What became of an object, from its state before and after. One of them may be missing. */
export async function changeOf(
  resource: Resource,
  before: UnknownObject | undefined,
  after: UnknownObject | undefined,
): Promise<ManifestChange> {
  const object = (after ?? before) as UnknownObject;
  const [old, current] = [before, after].map((each) => each && contentOf(each, resource));
  if (deepEqual(old, current)) return { action: "unchanged", object, diff: "" };
  const shown = isSecret(object)
    ? [hide(old, current, "before"), hide(current, old, "after")]
    : [old, current];
  const name = nameOf(object);
  const hunks = await hunksOf(yamlOf(shown[0]), yamlOf(shown[1]));
  const lines = [`--- ${name}`, `+++ ${name}`, ...hunks, ""];
  const action = !before ? "created" : after ? "configured" : "pruned";
  return { action, object, diff: lines.join("\n") };
}

/** An object without what the server and controllers change by themselves. */
function contentOf(object: UnknownObject, { subresources }: Resource): UnknownObject {
  const {
    uid: _uid,
    resourceVersion: _version,
    managedFields: _fields,
    creationTimestamp: _created,
    generation: _generation,
    ...metadata
  } = object.metadata;
  // It repeats the whole object, a Secret's values included.
  const { [LAST_APPLIED]: _copy, ...others } = metadata.annotations ?? {};
  if (Object.keys(others).length > 0) metadata.annotations = others;
  else delete metadata.annotations;
  const status = subresources?.includes("status") ? undefined : object.status;
  return { ...object, metadata, status };
}

/** A Secret that shows which of its values differ from the other's, and not what they are. */
function hide(
  secret: UnknownObject | undefined,
  other: UnknownObject | undefined,
  side: string,
): Fields | undefined {
  if (!secret) return undefined;
  const masked = (own: unknown, theirs: unknown, hides = (_value: unknown) => true): unknown => {
    if (!isObject(own)) return own === undefined ? undefined : "***";
    const entries = Object.entries(own).map(([key, value]) => {
      const isSame = (getField((theirs ?? {}) as Fields, key) ?? value) === value;
      return [key, !hides(value) ? value : isSame ? "***" : `*** (${side})`];
    });
    return Object.fromEntries(entries);
  };
  // Other deploy tools also keep a copy of the object in an annotation.
  const isCopy = (value: unknown): boolean => /\b(data|stringData)\\*"?:/.test(String(value));
  const annotations = masked(secret.metadata.annotations, other?.metadata.annotations, isCopy);
  return {
    ...secret,
    metadata: { ...secret.metadata, annotations },
    data: masked(secret.data, other?.data),
    stringData: masked(secret.stringData, other?.stringData),
  };
}

function yamlOf(object: Fields | undefined): string {
  if (!object) return "";
  // The YAML library takes neither `undefined` nor a `bigint`.
  const json = JSON.stringify(object, (_key, value: unknown) =>
    typeof value === "bigint" ? String(value) : value,
  );
  return dump(JSON.parse(json), { lineWidth: -1, noRefs: true, sortKeys: true });
}

async function hunksOf(before: string, after: string): Promise<string[]> {
  const options = { context: 3, maxEditLength: MAX_EDITS };
  const patch =
    before &&
    after &&
    (await import("diff")).structuredPatch("", "", before, after, "", "", options);
  if (patch) {
    return patch.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
      ...lines,
    ]);
  }
  const [old = [], current = []] = [before, after].map((text) => text.split("\n").slice(0, -1));
  const range = ({ length }: string[]): string => `${Math.min(length, 1)},${length}`;
  return [
    `@@ -${range(old)} +${range(current)} @@`,
    ...old.map((line) => `-${line}`),
    ...current.map((line) => `+${line}`),
  ];
}
