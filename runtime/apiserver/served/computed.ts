import { createHash } from "node:crypto";
import { joinKey } from "../../meta/keys.js";
import type { UnknownObject } from "../../meta/object.js";
import type { Resource } from "../../meta/resource.js";
import { timestamp } from "../../meta/time.js";
import type { Fields } from "../../util/json.js";
import { compareText } from "../../util/text.js";
import { sent } from "../../webhook/local/wire.js";
import type { Call, Reply } from "../api.js";
import { checkListOptions, integerOption } from "../handlers/list-options.js";
import { listOf } from "../handlers/parts.js";
import { readToken, tokenFor } from "../handlers/read.js";
import { selectionOf } from "../handlers/selection.js";
import type { Kind } from "../kinds/kind.js";
import { notFound } from "../status.js";
import type { ComputedKind, ServedRequest } from "./options.js";

/** The object that a kind's `get` makes, at the version of `hub`. Rejects with a 404. */
export async function computeOne(
  hub: Kind,
  { get }: ComputedKind<Resource>,
  request: ServedRequest,
): Promise<UnknownObject> {
  const given = await get(request);
  if (!given) throw notFound(hub.resource, request.name);
  const object = complete(hub, given, request);
  const { name, namespace = "" } = object.metadata;
  // The caller was authorized for this one object only.
  if (name === request.name && namespace === request.namespace) return object;
  throw new TypeError(`get returned another object: ${joinKey(namespace, name ?? "")}`);
}

/** Answers with what a kind's `list` makes. Each page is computed anew. */
export async function computeList(
  call: Call,
  hub: Kind,
  { list }: ComputedKind<Resource>,
  request: ServedRequest,
): Promise<Reply> {
  const selects = selectionOf(call);
  checkListOptions(call);
  const limit = integerOption(call, "limit");
  const token = call.query.get("continue");
  const [, after] = token ? readToken(token) : [0, ""];

  const keys = new Set<string>();
  const page: [key: string, object: UnknownObject][] = [];
  const sort = (): unknown[] => page.sort(([a], [b]) => compareText(a, b));
  for await (const given of await list(request)) {
    request.signal.throwIfAborted();
    const object = complete(hub, given, request);
    const key = joinKey(object.metadata.namespace, object.metadata.name ?? "");
    if (keys.has(key)) throw new TypeError(`list returned ${key} twice`);
    if (key <= after || !selects(object)) continue;
    keys.add(key);
    // Only what can still be on the page is held, and one more to show that it is not the last.
    if (page.push([key, object]) > 2 * limit + 1 && limit > 0) sort().splice(limit + 1);
  }
  sort();
  const isCut = limit > 0 && page.splice(limit).length > 0;
  const metadata = isCut ? { continue: tokenFor(0, page.at(-1)?.[0] ?? "") } : {};
  const items = page.map(([, object]) => call.kind.convert(object));
  return { code: 200, body: listOf(call.kind, { items, metadata }) };
}

/** A pruned and defaulted copy, with the metadata that every object has. */
function complete(hub: Kind, given: object, request: ServedRequest): UnknownObject {
  const { apiVersion, resource, namespaced, table } = hub;
  const object = hub.type.decode({ ...(sent(given) as Fields), apiVersion, kind: resource.kind });
  const { name = request.name, namespace = request.namespace, ...rest } = object.metadata;
  if (!name) throw new TypeError("list returned an object with no name");
  if (namespaced && !namespace) throw new TypeError(`list returned ${name} with no namespace`);
  const home = namespaced ? namespace : "";
  const uid = rest.uid ?? uidOf(`${table}/${home}/${name}`);
  const metadata = { creationTimestamp: timestamp(), ...rest, name, uid };
  return { ...object, metadata: home ? { ...metadata, namespace } : metadata };
}

/** The same on every replica, and at every request. */
function uidOf(identity: string): string {
  const digest = createHash("sha256").update(identity).digest("hex");
  return digest.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}
