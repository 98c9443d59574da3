import { Opaque } from "../values.js";
import { type Functions, succeeds } from "./table.js";

/** A version's three numbers, and then the parts of its pre-release. Its build does not count. */
type Version = Opaque<(bigint | string)[]>;

const S = "kubernetes.Semver";
const SEMVER = /^(\d+\.\d+\.\d+)(?:-([-\w.]+))?(?:\+[-\w]+(?:\.[-\w]+)*)?$/;

/** Drops a leading `v` and leading zeros, and fills in a missing minor or patch number. */
function normalized(text: string): string {
  const [major = "", minor = "0", ...rest] = text.replace(/^v/, "").split(".");
  const unpadded = (part: string): string =>
    part.length > 1 ? part.replace(/^0*/, "").replace(/^(?!\d)/, "0") : part;
  return [major, minor, rest.length > 0 ? rest.join(".") : "0"].map(unpadded).join(".");
}

function readVersion(text: string, normalize = false): Version {
  const [, numbers = "", preRelease] = SEMVER.exec(normalize ? normalized(text) : text) ?? [];
  const words = [...numbers.split("."), ...(preRelease?.split(".") ?? [])];
  const parts = words.map((word) => (/^\d+$/.test(word) ? BigInt(word) : word));
  const isFaulty = (part: bigint | string, i: number): boolean =>
    typeof part === "bigint" ? String(BigInt.asUintN(64, part)) !== words[i] : part === "";
  if (!text.includes("_") && !parts.some(isFaulty)) return new Opaque(S, parts);
  throw new Error(`${JSON.stringify(text)} is not a semantic version`);
}

function compare({ content: a }: Version, { content: b }: Version): bigint {
  const index = (a.length > b.length ? a : b).findIndex((_, i) => a[i] !== b[i]);
  if (index < 0) return 0n;
  const [left, right] = [a[index], b[index]];
  // A release follows its pre-releases, but a pre-release precedes those that extend it.
  if (left === undefined || right === undefined)
    return (left === undefined) === (index === 3) ? 1n : -1n;
  if (typeof left !== typeof right) return typeof left === "bigint" ? -1n : 1n;
  return left < right ? -1n : 1n;
}

const isVersion = (text: string, normalize?: boolean): boolean =>
  succeeds(() => readVersion(text, normalize));

/** Kubernetes' functions on semantic versions. */
export const versionFunctions: Functions = {
  [`semver(string): ${S}`]: readVersion,
  [`semver(string, bool): ${S}`]: readVersion,
  "isSemver(string): bool": isVersion,
  "isSemver(string, bool): bool": isVersion,
  [`${S}.major(): int`]: ({ content }: Version) => content[0],
  [`${S}.minor(): int`]: ({ content }: Version) => content[1],
  [`${S}.patch(): int`]: ({ content }: Version) => content[2],
  [`${S}.compareTo(${S}): int`]: compare,
  [`${S}.isGreaterThan(${S}): bool`]: (a: Version, b: Version) => compare(a, b) > 0,
  [`${S}.isLessThan(${S}): bool`]: (a: Version, b: Version) => compare(a, b) < 0,
};
