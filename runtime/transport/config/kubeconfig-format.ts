import * as v from "valibot";
import { parseManifests } from "../../meta/reading/parse.js";
import { fieldPath } from "../../util/json.js";

// Every rule has a message of its own, because the library's would quote the value.
const string = v.string("must be text; put it in quotes");
const text = v.nullish(string);
const flag = v.nullish(v.boolean("must be true or false"));
const base64 = v.nullish(v.pipe(string, v.check(isBase64, "must be base64")));

const list = <Item extends v.GenericSchema>(item: Item) =>
  v.nullish(v.array(item, "must be a list"));
const map = <Value extends v.GenericSchema>(value: Value) =>
  v.nullish(v.record(v.string(), value, "must be a map"));
const fields = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.object(entries, "must be a map");

const exec = fields({
  apiVersion: text,
  command: text,
  args: list(string),
  env: list(fields({ name: text, value: text })),
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: flag,
});

const cluster = fields({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": base64,
  "insecure-skip-tls-verify": flag,
  "tls-server-name": text,
  "proxy-url": text,
  extensions: list(fields({ name: text, extension: v.optional(v.unknown()) })),
});

const user = fields({
  "client-certificate": text,
  "client-certificate-data": base64,
  "client-key": text,
  "client-key-data": base64,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  exec: v.nullish(exec),
  "auth-provider": v.nullish(fields({ name: text, config: map(text) })),
  as: text,
  "as-uid": text,
  "as-groups": list(string),
  "as-user-extra": map(list(string)),
});

const context = fields({ cluster: text, user: text, namespace: text });

const kubeconfig = fields({
  apiVersion: v.nullish(v.picklist(["v1", ""], "must be v1")),
  kind: v.nullish(v.picklist(["Config", ""], "must be Config")),
  "current-context": text,
  clusters: list(fields({ name: text, cluster: v.nullish(cluster) })),
  users: list(fields({ name: text, user: v.nullish(user) })),
  contexts: list(fields({ name: text, context: v.nullish(context) })),
});

/** The `exec` of a kubeconfig's user. */
export type ExecConfig = v.InferOutput<typeof exec>;

/** A `cluster` of a kubeconfig. */
export type ClusterEntry = v.InferOutput<typeof cluster>;

/** A `user` of a kubeconfig. */
export type UserEntry = v.InferOutput<typeof user>;

/** A `context` of a kubeconfig. */
export type ContextEntry = v.InferOutput<typeof context>;

/** The fields of a kubeconfig that are used. */
export type Kubeconfig = v.InferOutput<typeof kubeconfig>;

/** Reads a kubeconfig as kubectl does. An error gives the line, and never a value. */
export function parseKubeconfig(input: Uint8Array | string, sourceName: string): Kubeconfig {
  const [document] = parseManifests(input, sourceName);
  if (!document) return {};
  const { object, placeOf } = document;
  const fault = (path: (string | number)[], problem: string): Error =>
    new Error(`${placeOf(path)}: ${fieldPath(path)} ${problem}`);

  const result = v.safeParse(kubeconfig, object, { abortEarly: true });
  if (!result.success) {
    const [{ path, message }] = result.issues;
    throw fault(path?.map(({ key }) => key as string | number) ?? [], message);
  }
  for (const kind of ["clusters", "users", "contexts"] as const) {
    const names = new Set<string>();
    for (const [index, { name }] of (result.output[kind] ?? []).entries()) {
      if (names.add(name ?? "").size === index) throw fault([kind, index], "repeats a name");
    }
  }
  return result.output;
}

/** Go skips line breaks, and needs the padding. */
function isBase64(value: string): boolean {
  const joined = value.replace(/[\r\n]/g, "");
  return joined.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(joined);
}
