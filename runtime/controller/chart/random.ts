import { groupKindOf } from "../../manifests/order.js";
import type { UnknownObject } from "../../meta/object.js";
import { isSecret } from "../../meta/secret.js";
import { clone, deepEqual, type Fields, getField, isObject, setField } from "../../util/json.js";
import { certificatesToRenew } from "./certificates.js";
import { isConfiguration } from "./objects.js";
import { earlierPieces, type Pieces, piecesOf } from "./pieces.js";

/** Some objects, and which of their fields the chart made up. */
export interface Rendering {
  readonly objects: readonly UnknownObject[];
  /** By the object and the field's path. */
  readonly random: Readonly<Record<string, Pieces>>;
}

/** A text or a number within an object. One in base64 is read and written as what it encodes. */
interface Leaf {
  readonly text: string;
  readonly owner: UnknownObject;
  set(text: string): void;
}

const POD_ANNOTATION = /\/template\/metadata\/annotations\//;
const BCRYPT = /\$2[aby]\$\d\d\$/;

/**
 * The first of several renderings of the same values. What differs between them is random, and
 * gets the value that it had `before`, so that an upgrade changes no password.
 */
export function keepRandom(
  samples: readonly (readonly UnknownObject[])[],
  before: Rendering,
): Rendering {
  const objects = clone(samples[0]!) as UnknownObject[];
  const fields = randomFields([objects, ...samples.slice(1)]);
  const earlierLeaves = leavesOf(before.objects, before.objects.map(idOf));

  // One random text may stand in several fields, of which some are new.
  const replacements = new Map<string, string>();
  for (const { key, pieces } of fields) {
    const text = earlierLeaves.get(key)?.text;
    const earlier = getField(before.random, key) ?? (text === undefined ? undefined : [text]);
    for (const [at, value] of earlier ? earlierPieces(pieces, earlier) : [])
      if (!replacements.has(pieces[at]!)) replacements.set(pieces[at]!, value);
  }
  const made = fields.flatMap(({ pieces }) => pieces.filter((_, at) => at % 2 === 1));
  for (const text of certificatesToRenew(made, [...replacements.values()]))
    replacements.delete(text);

  const random: Record<string, Pieces> = {};
  const settle = ({ key, leaf, pieces }: RandomField, keeps: boolean): void => {
    const kept = pieces.map(
      (piece, at) => (keeps && at % 2 === 1 && replacements.get(piece)) || piece,
    );
    setField(random, key, kept);
    leaf.set(kept.join(""));
  };
  // A salted hash of a password from the values must follow it. One of a random password must stay.
  const isHash = ({ leaf }: RandomField): boolean => BCRYPT.test(leaf.text);
  const hasPassword = fields.some(
    (each) => isSecret(each.leaf.owner) && !isHash(each) && !each.leaf.text.includes("-----BEGIN"),
  );
  const isTrigger = ({ key }: RandomField): boolean => POD_ANNOTATION.test(key);
  for (const field of fields) if (!isTrigger(field)) settle(field, hasPassword || !isHash(field));
  // These are checksums of random text, or meant to roll the pods. They move when the settings do.
  const isSame = deepEqual(settingsIn(objects), settingsIn(before.objects));
  for (const field of fields) if (isTrigger(field)) settle(field, isSame);
  return { objects, random };
}

interface RandomField {
  readonly key: string;
  readonly leaf: Leaf;
  readonly pieces: Pieces;
}

function randomFields(samples: readonly (readonly UnknownObject[])[]): RandomField[] {
  // A name may be random too, so the objects are paired by their order.
  const ids = samples[0]!.map((object, index) => {
    const pieces = piecesOf(samples.map((each) => each[index]?.metadata.name ?? ""));
    const name = pieces.map((piece, at) => (at % 2 === 1 ? "*" : piece)).join("");
    return idOf({ ...object, metadata: { name } });
  });
  const [first, ...others] = samples.map((objects) => leavesOf(objects, ids));
  // Go gives a map's keys in any order, which moves texts about and makes none up.
  const moved = others.map(
    (leaves) => new Set(Array.from(leaves, ([key, { text }]) => placeOf(key) + text)),
  );
  return [...first!].flatMap(([key, leaf]) => {
    const texts = others.map((leaves) => leaves.get(key)?.text ?? leaf.text);
    const isFixed = (text: string, index: number): boolean =>
      text === leaf.text ||
      moved[index]!.has(placeOf(key) + leaf.text) ||
      sorted(text) === sorted(leaf.text);
    return texts.every(isFixed) ? [] : [{ key, leaf, pieces: piecesOf([leaf.text, ...texts]) }];
  });
}

const idOf = (object: UnknownObject): string => `${groupKindOf(object)} ${object.metadata.name}`;
const placeOf = (key: string): string => key.replace(/\[\d+\]/g, "[]");
const sorted = (text: string): string => text.split("").sort().join("");

function settingsIn(objects: readonly UnknownObject[]): Fields {
  const settings = objects.filter(isConfiguration);
  return Object.fromEntries(
    settings.map((each) => [idOf(each), [each.data ?? {}, each.binaryData ?? {}]]),
  );
}

function leavesOf(objects: readonly UnknownObject[], ids: readonly string[]): Map<string, Leaf> {
  const leaves = new Map<string, Leaf>();
  for (const [index, owner] of objects.entries()) {
    const visit = (parent: Fields, path: string): void => {
      const isEncoded = parent === owner.binaryData || (isSecret(owner) && parent === owner.data);
      for (const [name, value] of Object.entries(parent)) {
        // An item with a name keeps its place when the list around it changes.
        const item =
          isObject(value) && typeof value.name === "string" ? `name=${value.name}` : name;
        const step = !Array.isArray(parent) ? `/${name}` : `[${item}]`;
        if (typeof value === "object" && value !== null) visit(value as Fields, path + step);
        if (typeof value !== "string" && typeof value !== "number") continue;
        const inBase64 = typeof value === "string" && (isEncoded || name === "caBundle");
        const stored = (text: string): unknown =>
          inBase64
            ? Buffer.from(text, "latin1").toString("base64")
            : typeof value === "number"
              ? Number(text)
              : text;
        leaves.set(path + step, {
          text: inBase64 ? Buffer.from(value, "base64").toString("latin1") : String(value),
          owner,
          set: (text) => setField(parent, name, stored(text)),
        });
      }
    };
    visit(owner, ids[index] ?? "");
  }
  return leaves;
}
