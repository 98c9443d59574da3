import { joinKey } from "../../meta/keys.js";
import { dnsSubdomain } from "../../meta/names.js";
import type { ListMeta, UnknownObject } from "../../meta/object.js";
import type { Call, Reply } from "../api.js";
import { projectionOf } from "../registry/projection.js";
import { load } from "../registry/stored.js";
import { selectedName } from "../request.js";
import { badRequest, StatusError } from "../status.js";
import { CompactedError } from "../storage/storage.js";
import { checkListOptions, integerOption, latestRevision, revisionOption } from "./list-options.js";
import { type Parts, replyWithList } from "./parts.js";
import { type Selection, selectionOf } from "./selection.js";

/** The most objects that are asked of storage at a time. */
const BATCH = 500;

/** Handles a GET of one object. */
export async function get(call: Call): Promise<Reply> {
  const asked = revisionOption(call);
  if (asked > 0) await latestRevision(call, asked);
  return { code: 200, body: projectionOf(call).show((await load(call)).object) };
}

/** Handles a GET of a collection. */
export async function list(call: Call): Promise<Reply> {
  return replyWithList(call, readPage(call));
}

/** The objects that a request for a collection selects, up to its limit. */
export async function* readPage(call: Call): Parts {
  const { query } = call;
  const selects = selectionOf(call);
  checkListOptions(call);
  const token = query.get("continue");
  // The watch cache answers a list at version 0, and it does not page.
  const limit = query.get("resourceVersion") === "0" && !token ? 0 : integerOption(call, "limit");
  const asked = revisionOption(call);
  const [pinned, after] = token ? readToken(token) : [asked, ""];
  if (token && asked !== 0)
    throw badRequest("specifying resource version is not allowed when using continue");
  const latest = await latestRevision(call, pinned);
  const match = query.get("resourceVersionMatch");
  const exact = token || match === "Exact" || (!match && limit > 0);
  try {
    yield* select(call, selects, (exact && pinned) || latest, after, limit);
  } catch (error) {
    if (!(error instanceof CompactedError)) throw error;
    const message = token
      ? "The provided continue parameter is too old to display a consistent list result. Start a new list, or use the continue token in this response to read the rest at a newer version."
      : "The resourceVersion for the provided list is too old.";
    const expired = new StatusError(410, "Expired", message);
    if (token) expired.status.metadata = { continue: tokenFor(0, after) };
    throw expired;
  }
}

/** The selected objects at a revision whose keys come after one: all, unless there is a limit. */
export async function* select(
  { api, kind, namespace, query, http }: Call,
  selects: Selection,
  revision: number,
  after = "",
  limit = 0,
): Parts {
  const counts = limit > 0 && !query.get("labelSelector") && !query.get("fieldSelector");
  const metadata: ListMeta = { resourceVersion: String(revision) };
  // kubectl asks for one name as it deletes, waits or watches, and that must not read the whole table.
  const name = kind.source.custom && (namespace || !kind.namespaced) && selectedName(query);
  const last = name && dnsSubdomain(name).length === 0 ? joinKey(namespace, name) : undefined;
  if (last) after ||= justBefore(last);
  for (let count = 0; ; http.signal?.throwIfAborted()) {
    const wanted = last ? 1 : counts ? Math.min(limit - count, BATCH) : BATCH;
    const range = { namespace, revision, after, limit: wanted };
    const { objects, more, remaining } = await api.storageOf(kind).list(range);
    const items: UnknownObject[] = [];
    for (const stored of objects) {
      const object = api.catalog.read(stored);
      after = joinKey(object.metadata.namespace, object.metadata.name ?? "");
      if (!selects(object)) continue;
      items.push(kind.convert(object));
      if (++count !== limit) continue;
      if (!last && (more || stored !== objects.at(-1)))
        metadata.continue = tokenFor(revision, after);
      if (counts && remaining) metadata.remainingItemCount = remaining;
      return yield { items, metadata };
    }
    if (!more || (last && after >= last)) return yield { items, metadata };
    if (items.length > 0) yield { items };
  }
}

/** The characters of a custom resource's name, in order. */
const ALPHABET = "-.0123456789abcdefghijklmnopqrstuvwxyz";

/** Text that sorts before a key, with hardly any other key in between. */
function justBefore(key: string): string {
  return `${key.slice(0, -1)}${ALPHABET.charAt(ALPHABET.indexOf(key.slice(-1)) - 1)}zzz`;
}

/** Says where the next page starts: after a key, at a revision, or at the latest if that is 0. */
export function tokenFor(revision: number, after: string): string {
  return Buffer.from(`${revision} ${after}`).toString("base64url");
}

/** The place in a `continue` parameter. Throws a 400 on one that was not made here. */
export function readToken(token: string): [revision: number, after: string] {
  const [, digits, after] = /^(\d+) (.+)$/s.exec(Buffer.from(token, "base64url").toString()) ?? [];
  if (after === undefined) throw badRequest("invalid continue token: continue key is not valid");
  return [Number(digits), after];
}
