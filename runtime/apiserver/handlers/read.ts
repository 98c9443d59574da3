import { joinKey } from "../../meta/keys.js";
import type { List, ListMeta, UnknownObject } from "../../meta/object.js";
import type { Call, Reply } from "../api.js";
import type { Kind } from "../kinds/kind.js";
import { projectionOf } from "../registry/projection.js";
import { load } from "../registry/stored.js";
import { badRequest, StatusError } from "../status.js";
import { CompactedError } from "../storage/storage.js";
import { checkListOptions, integerOption, latestRevision, revisionOption } from "./list-options.js";
import { type Selection, selectionOf } from "./selection.js";

/** The most objects that are asked of storage at a time. */
const BATCH = 500;

interface Listing {
  readonly items: UnknownObject[];
  readonly metadata: ListMeta;
}

/** Handles a GET of one object. */
export async function get(call: Call): Promise<Reply> {
  const asked = revisionOption(call);
  if (asked > 0) await latestRevision(call, asked);
  return { code: 200, body: projectionOf(call).show((await load(call)).object) };
}

/** Handles a GET of a collection. */
export async function list(call: Call): Promise<Reply> {
  return { code: 200, body: listOf(call.kind, await readPage(call)) };
}

/** A list as the server writes it. The items of a built-in kind have no type of their own. */
export function listOf(kind: Kind, { items, metadata }: Listing): List<object> {
  const { custom, listKind = `${kind.resource.kind}List` } = kind.source;
  return {
    apiVersion: kind.apiVersion,
    kind: listKind,
    metadata: custom ? { continue: "", ...metadata } : metadata,
    items: custom ? items : items.map(({ apiVersion: _version, kind: _kind, ...rest }) => rest),
  };
}

/** The objects that a request for a collection selects, up to its limit. */
export async function readPage(call: Call): Promise<Listing> {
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
    return await select(call, selects, (exact && pinned) || latest, after, limit);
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
export async function select(
  { api, kind, namespace, query }: Call,
  selects: Selection,
  revision: number,
  after = "",
  limit = 0,
): Promise<Listing> {
  const counts = limit > 0 && !query.get("labelSelector") && !query.get("fieldSelector");
  const items: UnknownObject[] = [];
  const metadata: ListMeta = { resourceVersion: String(revision) };
  for (;;) {
    const wanted = counts ? Math.min(limit - items.length, BATCH) : BATCH;
    const range = { namespace, revision, after, limit: wanted };
    const { objects, more, remaining } = await api.storageOf(kind).list(range);
    for (const stored of objects) {
      const object = api.catalog.read(stored);
      after = joinKey(object.metadata.namespace, object.metadata.name ?? "");
      if (!selects(object) || items.push(kind.convert(object)) !== limit) continue;
      if (more || stored !== objects.at(-1)) metadata.continue = tokenFor(revision, after);
      if (counts && remaining) metadata.remainingItemCount = remaining;
      return { items, metadata };
    }
    if (!more) return { items, metadata };
  }
}

/** Says where the next page starts: after a key, at a revision, or at the latest if that is 0. */
function tokenFor(revision: number, after: string): string {
  return Buffer.from(`${revision} ${after}`).toString("base64url");
}

function readToken(token: string): [revision: number, after: string] {
  const [, digits, after] = /^(\d+) (.+)$/s.exec(Buffer.from(token, "base64url").toString()) ?? [];
  if (after === undefined) throw badRequest("invalid continue token: continue key is not valid");
  return [Number(digits), after];
}
