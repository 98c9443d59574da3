import { groupKindOf } from "../../../manifests/order.js";
import type { UnknownObject } from "../../../meta/object.js";
import { isSecret } from "../../../meta/secret.js";
import { type Fields, isObject, setField } from "../../../util/json.js";

/** The texts of some objects, by the object and the field's path. */
export type Texts = ReadonlyMap<string, string>;

/** Whether a field is an annotation of a pod template, which charts change so that the pods roll. */
export const rollsPods = (field: string): boolean =>
  field.includes("/template/metadata/annotations/");

/** An object, as the start of its fields' paths. */
export const idOf = (object: UnknownObject): string =>
  `${groupKindOf(object)} ${object.metadata.name}`;

/** A list's items move, so those without a name are the lines of one text. */
export function textsOf(objects: readonly UnknownObject[], ids = objects.map(idOf)): Texts {
  const texts = new Map<string, string>();
  const add = (field: string, text: string): string => {
    texts.set(field, texts.has(field) ? `${texts.get(field)}\n${text}` : text);
    return text;
  };
  editTexts(objects, add, ids);
  return texts;
}

/** Puts each text, number and flag through `edit`. One in base64 is read and written as what it encodes. */
export function editTexts(
  objects: readonly UnknownObject[],
  edit: (field: string, text: string) => string,
  ids = objects.map(idOf),
): void {
  for (const [index, owner] of objects.entries()) {
    const visit = (parent: Fields, path: string): void => {
      const isEncoded = parent === owner.binaryData || (isSecret(owner) && parent === owner.data);
      for (const [name, value] of Object.entries(parent)) {
        const item = isObject(value) && typeof value.name === "string" ? value.name : "";
        const field = path + (Array.isArray(parent) ? `[${item}]` : `/${name}`);
        if (typeof value === "object") {
          visit((value ?? {}) as Fields, field);
          continue;
        }
        const encoding = isEncoded || name === "caBundle" ? "base64" : "utf8";
        const text = Buffer.from(String(value), encoding).toString("latin1");
        const edited = edit(field, text);
        if (edited === text) continue;
        const stored = Buffer.from(edited, "latin1").toString(encoding);
        setField<unknown>(parent, name, typeof value === "number" ? Number(stored) : stored);
      }
    };
    visit(owner, ids[index]!);
  }
}

/** A text as `textsOf` gives it: one character for each byte. */
export const asBytes = (text: string): string => Buffer.from(text).toString("latin1");

/** A part of a text. */
export type Span = readonly [start: number, end: number];

const WORD = /[A-Za-z\d]/;

/** The part of a text in which another differs from it. */
export function difference(text: string, other: string): Span {
  let [start, tail] = [0, 0];
  const most = Math.min(text.length, other.length);
  while (start < most && text[start] === other[start]) start++;
  while (start + tail < most && text.at(-tail - 1) === other.at(-tail - 1)) tail++;
  return [start, text.length - tail];
}

/** Two digests may begin or end alike by chance, so a difference reaches as far as its words do. */
export function wholeWords(text: string, [start, end]: Span): Span {
  while (WORD.test(text[start - 1] ?? "")) start--;
  while (WORD.test(text[end] ?? "")) end++;
  return [start, end];
}
