import { createHash, createHmac, scryptSync } from "node:crypto";
import { type Fields, isObject } from "../util/json.js";
import { isSecret, withoutStringData } from "./secret.js";

const MAX_DEPTH = 1000;

/**
 * 32 hexadecimal digits that change when the content of the values does. Put them in an annotation
 * of a pod template, and the pods roll with their configuration. Key order does not count, nor
 * does the metadata or status of a Kubernetes object. Pass a Secret whole, not its `data`: the
 * result then gives no cheap way to test guesses at it.
 */
export function checksum(...values: readonly unknown[]): string {
  return createHash("sha256").update(textOf(values, 0)).digest("hex").slice(0, 32);
}

/** Users' pods roll if this text changes from one release to the next. */
function textOf(value: unknown, depth: number): string {
  if (depth > MAX_DEPTH)
    throw new RangeError(`checksum: the value is circular, or nested more than ${MAX_DEPTH} deep`);
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "function" || value instanceof Promise)
    throw new TypeError("checksum takes data, but got a function or a promise");
  if (typeof value !== "object" || value === null) return String(value ?? null);
  if (value instanceof Uint8Array) return `bytes(${Buffer.from(value).toString("base64")})`;
  if (Array.isArray(value)) return `[${value.map((item) => textOf(item, depth + 1)).join()}]`;
  if (value instanceof Set || value instanceof Map)
    return `{${Array.from(value as Iterable<unknown>, (item) => textOf(item, depth + 1))
      .sort()
      .join()}}`;

  const fields = value as Fields;
  if (typeof fields.toJSON === "function") return textOf(fields.toJSON(), depth + 1);
  const { apiVersion, kind, metadata, status: _status, ...content } = fields;
  if (typeof apiVersion !== "string" || typeof kind !== "string" || !isObject(metadata))
    return fieldsText(fields, depth);
  if (isSecret(fields)) return secretText(content, metadata, depth);
  if (apiVersion === "v1" && kind === "ConfigMap")
    return `ConfigMap${textOf([content.data ?? {}, content.binaryData ?? {}], depth)}`;
  return fieldsText({ kind, ...content }, depth);
}

function fieldsText(fields: Fields, depth: number): string {
  const keys = Object.keys(fields).filter((key) => fields[key] !== undefined);
  const parts = keys
    .sort()
    .map((key) => `${JSON.stringify(key)}:${textOf(fields[key], depth + 1)}`);
  return `{${parts.join()}}`;
}

/** Whoever can read pods sees the checksum, and a plain hash would let them try passwords against it. */
function secretText(secret: Fields, { uid, name }: Fields, depth: number): string {
  const { data, stringData } = withoutStringData(secret);
  const text = fieldsText({ ...(data as Fields), ...(stringData as Fields) }, depth);
  // The uid is random, and no pod shows it. Without one, all that can be done is to make guesses slow.
  const digest =
    typeof uid === "string" && uid !== ""
      ? createHmac("sha256", uid).update(text).digest()
      : scryptSync(text, `kubeloom ${name}`, 32);
  return `Secret(${digest.toString("hex")})`;
}
