import { groupKindOf } from "../../manifests/order.js";
import type { UnknownObject } from "../../meta/object.js";
import { isSecret } from "../../meta/secret.js";
import { clone, deepEqual, type Fields, getField, isObject, setField } from "../../util/json.js";
import { certificatesToRenew } from "./certificates.js";
import { isEscapeOf, isHash, recompute, rehash, type Sampled } from "./derived.js";
import { isConfiguration } from "./objects.js";
import { earlierPieces, hasRandomSigns, type Pieces, piecesOf, randomIn } from "./pieces.js";

/** Some objects, and which of their fields the chart made up. */
export interface Rendering {
  readonly objects: readonly UnknownObject[];
  /** By the object and the field's path. */
  readonly random: Readonly<Record<string, Pieces>>;
}

/** A text or a number within an object. One in base64 is read and written as what it encodes. */
interface Leaf {
  readonly text: string;
  set(text: string): void;
}

const POD_ANNOTATION = /\/template\/metadata\/annotations\//;

/**
 * The first of several renderings of the same values. What differs between them is random, and
 * gets the value that it had `before`, so that an upgrade changes no password.
 */
export async function keepRandom(
  samples: readonly (readonly UnknownObject[])[],
  before: Rendering,
  { hasSameValues = false } = {},
): Promise<Rendering> {
  const objects = clone(samples[0]!) as UnknownObject[];
  const fields = randomFields([objects, ...samples.slice(1)]).map(({ key, leaf, texts }) => ({
    key,
    leaf,
    pieces: piecesOf(texts),
    other: piecesOf([...texts.slice(1), leaf.text]),
  }));
  const earlierLeaves = leavesOf(before.objects, before.objects.map(idOf));

  // One random text may stand in several fields, of which some are new.
  const replacements = new Map<string, string>();
  const own = new Map<string, Map<number, string>>();
  for (const { key, pieces } of fields) {
    const text = earlierLeaves.get(key)?.text;
    const earlier = getField(before.random, key) ?? (text === undefined ? undefined : [text]);
    if (!earlier) continue;
    own.set(key, earlierPieces(pieces, earlier));
    for (const [at, value] of own.get(key)!) {
      const known = replacements.get(pieces[at]!);
      if (known === undefined || isEscapeOf(known, value)) replacements.set(pieces[at]!, value);
    }
  }
  const made = fields.flatMap(({ pieces }) => randomIn(pieces));
  for (const text of certificatesToRenew(made, [...replacements.values()]))
    replacements.set(text, text);

  const isTrigger = ({ key }: RandomField): boolean => POD_ANNOTATION.test(key);
  const settings = fields.filter((field) => !isTrigger(field));
  recompute(settings, replacements);
  const hashes = made.filter((text) => isHash(text) && !(hasSameValues && replacements.has(text)));
  await rehash(new Set(hashes), settings, replacements);

  const random: Record<string, Pieces> = {};
  const settle = ({ key, leaf, pieces }: RandomField, keeps: boolean): void => {
    const kept = pieces.map((piece, at) => {
      if (!keeps || at % 2 === 0) return piece;
      // A field may escape its password, though the new one happens to have nothing to escape.
      const [shared, earlier] = [replacements.get(piece) ?? piece, own.get(key)?.get(at)];
      return earlier !== undefined && isEscapeOf(earlier, shared) ? earlier : shared;
    });
    setField(random, key, kept);
    leaf.set(kept.join(""));
  };
  for (const field of settings) settle(field, true);
  // These are checksums of random text, or meant to roll the pods. They move when the settings do.
  const isSame = deepEqual(settingsIn(objects), settingsIn(before.objects));
  for (const field of fields) if (isTrigger(field)) settle(field, isSame);
  return { objects, random };
}

/** Whether these renderings leave in doubt where a random text begins or ends. */
export function needsMoreSamples(samples: readonly (readonly UnknownObject[])[]): boolean {
  return randomFields(samples).some(({ texts }) => {
    const fixed = piecesOf(texts).filter((_, at) => at % 2 === 0);
    return fixed.join("") !== "" && hasRandomSigns(texts);
  });
}

interface RandomField extends Sampled {
  readonly key: string;
  readonly leaf: Leaf;
}

/** The fields that differ between renderings, with their text in each. */
function randomFields(
  samples: readonly (readonly UnknownObject[])[],
): { key: string; leaf: Leaf; texts: string[] }[] {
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
    return texts.every(isFixed) ? [] : [{ key, leaf, texts: [leaf.text, ...texts] }];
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
          set: (text) => setField(parent, name, stored(text)),
        });
      }
    };
    visit(owner, ids[index] ?? "");
  }
  return leaves;
}
