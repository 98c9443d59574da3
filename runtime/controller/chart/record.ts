import { createHash, randomUUID } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { faultOf } from "../../manifests/load.js";
import { decodeJson } from "../../meta/decode.js";
import { stringifyJson } from "../../meta/encode.js";
import { ChartError } from "./errors.js";
import type { Rendering } from "./random/keep.js";
import type { Draw } from "./random/places.js";

/** What helm made of a resource's values. */
export interface Release extends Rendering {
  /** Changes with the chart and the values. */
  readonly inputs: string;
  /** Changes with the cluster's version and APIs. */
  readonly capabilities: string;
  /** The resource's annotation that asks for new random values, as it was then. */
  readonly regenerate: string;
  /** The marks of the values. */
  readonly given: readonly string[];
  /** The names of the objects whose kinds are skipped. */
  readonly skipped: readonly string[];
}

/** A release, and the form in which its Secret holds it. */
export interface ReleaseRecord {
  readonly release: Release;
  /** In base64. */
  readonly data: string;
  /** Goes in the resource's status, to show that the operator itself wrote the record. */
  readonly digest: string;
}

const MAX_SECRET_BYTES = 2 ** 20;
const MAX_UNPACKED_BYTES = 2 ** 26;

const digestOf = (data: string): string => createHash("sha256").update(data).digest("hex");

/** Throws `ChartError` if no Secret can hold the release. */
export function recordOf(release: Release): ReleaseRecord {
  // The salt keeps the digest from confirming a guess at a password.
  const packed = gzipSync(stringifyJson({ salt: randomUUID(), ...release }));
  if (packed.length > MAX_SECRET_BYTES)
    throw new ChartError("Refused", "The release is larger than 1 MiB when it is compressed");
  const data = packed.toString("base64");
  return { release, data, digest: digestOf(data) };
}

const areTexts = (texts: readonly unknown[]): boolean =>
  Array.isArray(texts) && texts.every((text) => typeof text === "string");

const isDraw = ({
  id,
  site,
  sort,
  args,
  items,
  labels,
  value,
  places,
  unknown = [],
}: Draw): boolean =>
  [[id, site, sort, args], items, ...labels, value, unknown].every(areTexts) &&
  value.length === (sort === "certificate" ? 2 : 1) &&
  places.every(({ field, lead }) => areTexts([field, lead]));

/** The record in a Secret, unless it is missing or damaged. */
export function recordIn(secret: object | undefined): ReleaseRecord | undefined {
  try {
    const data = (secret as { data: { release: string } }).data.release;
    const text = gunzipSync(Buffer.from(data, "base64"), { maxOutputLength: MAX_UNPACKED_BYTES });
    const release = decodeJson(text.toString()) as Release;
    const isWhole =
      !release.objects.some(faultOf) &&
      typeof release.regenerate === "string" &&
      areTexts(release.given) &&
      release.draws.every(isDraw) &&
      release.standIns.every(({ field, made, inUse }) => areTexts([field, made, inUse]));
    return isWhole ? { release, data, digest: digestOf(data) } : undefined;
  } catch {
    return undefined;
  }
}
