import type { Notes } from "./comment.js";
import { isOn } from "./keywords.js";
import { annotate, type Field, lazy, membersOf, type SourceType } from "./source-type.js";
import { wordsOf } from "./values.js";

/** Markers that would put a value into an override, or demand one. */
const FILLING = ["default", "required"];

/** Markers that hold of a whole object, but need not of a part. */
const OF_THE_WHOLE = ["rule", "message", "exactlyOneOf", "atLeastOneOf", "minProperties"];

/** `DeepPartial<T>`. `keys` are the fields that identify it in a list, which stay as they are. */
export function deepPartial(given: SourceType, keys: readonly string[] = []): SourceType {
  const { default: _, "x-kubernetes-embedded-resource": __, ...keywords } = given.keywords ?? {};
  const type = { ...given, keywords: given.keywords && keywords, notes: notesOfPart(given) };
  if (type.form === "union")
    return { ...type, members: membersOf(given).map((member) => deepPartial(member, keys)) };
  if (type.form === "array") {
    const marked = (type.notes?.markers ?? [])
      .filter(({ name }) => name === "listMapKey")
      .flatMap((marker) => wordsOf(marker));
    const itemKeys = marked.length > 0 ? marked : keywords["x-kubernetes-list-map-keys"];
    return { ...type, items: lazy(() => deepPartial(type.items(), itemKeys)) };
  }
  if (type.form !== "object") return type;
  const fields = [...type.fields].map(
    ([name, field]) => [name, keys.includes(name) ? field : partialField(field)] as const,
  );
  const { values } = type;
  return { ...type, fields: new Map(fields), values: values && lazy(() => deepPartial(values())) };
}

function partialField({ type, notes, place }: Field): Field {
  const read = isOn(notes?.markers ?? [], "schemaless")
    ? (): SourceType => ({ form: "unknown" })
    : type;
  return { type: lazy(() => deepPartial(annotate(read(), notes))), optional: true, place };
}

function notesOfPart(type: SourceType): Notes | undefined {
  const hasParts = (each: SourceType): boolean =>
    membersOf(each).some(
      (member) =>
        member.form === "object" ||
        (member.form === "array" &&
          membersOf(member.items()).some(({ form }) => form === "object")),
    );
  if (!type.notes) return undefined;
  const dropped = hasParts(type) ? [...FILLING, ...OF_THE_WHOLE] : FILLING;
  return {
    ...type.notes,
    markers: type.notes.markers.filter(({ name }) => !dropped.includes(name)),
  };
}
