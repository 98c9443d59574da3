import {
  defineMappingTag,
  defineScalarTag,
  defineSequenceTag,
  NOT_RESOLVED,
  Schema,
  strTag,
} from "js-yaml";
import { type Fields, getField, isObject, setField } from "../../util/json.js";
import { mayBeRounded } from "../decode.js";

const prefix = "tag:yaml.org,2002:";
const identify = (): boolean => false;

/** A tag that plain scalars starting with one of `first` may resolve to. */
function scalar(name: string, first: string[], resolve: (source: string) => unknown) {
  return defineScalarTag(prefix + name, {
    implicit: true,
    implicitFirstChars: first,
    resolve,
    identify,
  });
}

function integer(source: string): number | bigint | typeof NOT_RESOLVED {
  const match = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i.exec(
    source.replaceAll("_", ""),
  );
  if (!match) return NOT_RESOLVED;
  const digits = match[2]!.replace(/^0(?=\d)/, "0o");
  const size = Number(digits);
  if (mayBeRounded(size)) return match[1] === "-" ? -BigInt(digits) : BigInt(digits);
  return match[1] === "-" ? 0 - size : size;
}

function float(source: string): number | typeof NOT_RESOLVED {
  const digits = source.replaceAll("_", "");
  const isFloat = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i.test(digits);
  return isFloat && Number.isFinite(Number(digits)) ? Number(digits) : NOT_RESOLVED;
}

function boolean(source: string): boolean | typeof NOT_RESOLVED {
  if (/^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(source)) return true;
  return /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(source) ? false : NOT_RESOLVED;
}

/** A plain `<<`, which merges where it is a key and is text anywhere else. */
const MERGE = Symbol("<<");
const asValue = (value: unknown): unknown => (value === MERGE ? "<<" : value);

/** Sets a field and returns "", or returns what is wrong. A later key wins, even a merged one. */
function addPair(map: Fields, key: unknown, value: unknown): string {
  if (key === MERGE) {
    for (const merged of Array.isArray(value) ? value.toReversed() : [value]) {
      if (!isObject(merged)) return "<< takes a mapping or a list of mappings";
      for (const name of Object.keys(merged)) setField(map, name, merged[name]);
    }
  } else if (typeof key === "object") {
    return key === null ? "a key is null; put it in quotes" : "a key is a mapping or a list";
  } else {
    setField(map, String(key), asValue(value));
  }
  return "";
}

/**
 * YAML as kubectl resolves it, which is neither 1.1 nor 1.2: `yes` and `off` are booleans and
 * `0644` is octal, but dates, `12:30` and `=` stay text.
 */
export const kubectlSchema = new Schema([
  strTag,
  scalar("null", ["", ..."~nN"], (text) =>
    /^(|~|null|Null|NULL)$/.test(text) ? null : NOT_RESOLVED,
  ),
  scalar("bool", [..."yYnNtTfFoO"], boolean),
  scalar("int", [..."+-0123456789"], integer),
  scalar("float", [..."+-.0123456789"], float),
  scalar("merge-in-order", ["<"], (text) => (text === "<<" ? MERGE : NOT_RESOLVED)),
  defineScalarTag(`${prefix}binary`, {
    resolve: (text) => Buffer.from(text, "base64").toString(),
    identify,
  }),
  // kubectl passes over tags that it does not know.
  ...["!", prefix].map((tag) =>
    defineScalarTag(tag, { matchByTagPrefix: true, resolve: (text) => text, identify }),
  ),
  ...[`${prefix}seq`, "!"].map((tag) =>
    defineSequenceTag<unknown[]>(tag, {
      matchByTagPrefix: tag === "!",
      create: () => [],
      addItem: (list, item) => void list.push(asValue(item)),
      identify,
    }),
  ),
  ...[`${prefix}map`, "!"].map((tag) =>
    defineMappingTag<Fields>(tag, {
      matchByTagPrefix: tag === "!",
      create: () => ({}),
      addPair,
      has: () => false,
      keys: Object.keys,
      get: (map, key) => getField(map, String(key)),
      identify,
    }),
  ),
]);
