import { configKey } from "../../../../meta/names.js";
import { tooLong } from "../../../../schema/field-errors.js";
import { alwaysNamed, immutable, required } from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, rulesOf } from "../../../../schema/rules/rules.js";

const MAX_DATA_BYTES = 2 ** 20;

const keys: Check = (map) => {
  for (const key of map.keys) alwaysNamed(configKey)(map.key(key).holding(key));
};

const frozen: Check = (field) =>
  field.root.at("immutable").old === true &&
  field.isChanged &&
  field.forbidden("field is immutable when `immutable` is set");

const bytesIn = (map: Field, encoding: BufferEncoding): number =>
  map.keys.reduce((sum, key) => sum + Buffer.byteLength(map.key(key).text, encoding), 0);

function checkConfigMap(map: Field): void {
  const [text, binary] = [map.at("data"), map.at("binaryData")];
  if (bytesIn(text, "utf8") + bytesIn(binary, "base64") > MAX_DATA_BYTES)
    map.report(tooLong("[]", MAX_DATA_BYTES));
  for (const key of binary.keys)
    if (text.key(key).value !== undefined)
      text.key(key).invalid("duplicate of key present in binaryData", key);
}

const present: Check = (entry) => entry.value === undefined && entry.required();

const json: Check = (entry) => {
  if (entry.value === undefined) return entry.required();
  try {
    const value: unknown = JSON.parse(Buffer.from(entry.text, "base64").toString());
    if (typeof value === "object" && !Array.isArray(value)) return;
  } catch {
    // The parser's message quotes the Secret.
  }
  entry.invalid("must be a JSON object", "<secret contents redacted>");
};

/** What a Secret of each well-known type must hold. */
const SECRET_TYPES = new Map<string, (data: Field) => void>([
  [
    "kubernetes.io/service-account-token",
    ({ root }) =>
      required(root.at("metadata", "annotations").key("kubernetes.io/service-account.name")),
  ],
  ["kubernetes.io/dockercfg", (data) => json(data.key(".dockercfg"))],
  ["kubernetes.io/dockerconfigjson", (data) => json(data.key(".dockerconfigjson"))],
  [
    "kubernetes.io/basic-auth",
    (data) => {
      const entries = [data.key("username"), data.key("password")];
      if (entries.every(({ value }) => value === undefined)) entries.forEach(present);
    },
  ],
  ["kubernetes.io/ssh-auth", (data) => required(data.key("ssh-privatekey"))],
  ["kubernetes.io/tls", (data) => [data.key("tls.crt"), data.key("tls.key")].forEach(present)],
]);

function checkSecretData(data: Field): void {
  if (bytesIn(data, "base64") > MAX_DATA_BYTES) data.report(tooLong("data", MAX_DATA_BYTES));
  SECRET_TYPES.get(data.parent.at("type").text)?.(data);
}

/** The rules of ConfigMaps and Secrets. */
export const configurationRules = rulesOf("core.v1", {
  ConfigMap: {
    immutable: frozen,
    data: [frozen, keys],
    binaryData: [frozen, keys],
    $: checkConfigMap,
  },
  Secret: { type: immutable, immutable: frozen, data: [frozen, keys, checkSecretData] },
});
