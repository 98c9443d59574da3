import type { List, ListMeta, UnknownObject } from "../../meta/object.js";
import { badRequest, StatusError } from "../status.js";
import type { Kind } from "../kinds/kind.js";
import { load } from "../registry/target.js";
import type { Snapshot } from "../storage/memory.js";
import { facetOf } from "./scale.js";
import { checkListOptions, checkReached, integerOption, revisionOption } from "./list-options.js";
import type { Call, Reply } from "./request.js";
import { selectionOf } from "./selection.js";

/** Where a page starts: after a key, at a revision, or at the latest if that is 0. */
interface Position {
  readonly revision: number;
  readonly after: string;
}

/** Handles a GET of one object. */
export function get(call: Call): Reply {
  checkReached(call, revisionOption(call));
  return { code: 200, body: facetOf(call).show(load(call)) };
}

/** Handles a GET of a collection. */
export function list(call: Call): Reply {
  const { items, metadata } = readPage(call);
  return { code: 200, body: listOf(call.kind, items, metadata) };
}

/** A list as the server writes it. The items of a built-in kind have no type of their own. */
export function listOf(kind: Kind, objects: UnknownObject[], metadata: ListMeta): List<object> {
  const { custom, listKind = `${kind.resource.kind}List` } = kind.source;
  return {
    apiVersion: kind.apiVersion,
    kind: listKind,
    metadata: custom ? { continue: "", ...metadata } : metadata,
    items: custom ? objects : objects.map(({ apiVersion: _version, kind: _kind, ...rest }) => rest),
  };
}

/** The objects that a request for a collection selects, up to its limit. */
export function readPage(call: Call): { items: UnknownObject[]; metadata: ListMeta } {
  const { cluster, kind, query } = call;
  const selects = selectionOf(call);
  checkListOptions(call);
  // The watch cache answers a list at version 0, and it does not page.
  const cached = query.get("resourceVersion") === "0" && !query.get("continue");
  const limit = cached ? 0 : integerOption(call, "limit");
  const position = positionOf(call, limit);
  const revision = position.revision || cluster.store.revision;

  const entries = cluster.store.snapshot(kind.table, call.namespace, revision);
  const end = entries.length;
  const items: UnknownObject[] = [];
  const metadata: ListMeta = { resourceVersion: String(revision) };
  for (let at = indexAfter(entries, position.after); at < end; at++) {
    const [key, object] = entries[at] as Snapshot[number];
    if (!selects(object) || items.push(kind.convert(object)) !== limit || at + 1 === end) continue;
    metadata.continue = tokenFor({ revision, after: key });
    if (!query.get("labelSelector") && !query.get("fieldSelector"))
      metadata.remainingItemCount = end - at - 1;
    break;
  }
  return { items, metadata };
}

function indexAfter(entries: Snapshot, key: string): number {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((entries[middle]?.[0] ?? "") <= key) low = middle + 1;
    else high = middle;
  }
  return low;
}

function tokenFor({ revision, after }: Position): string {
  return Buffer.from(`${revision} ${after}`).toString("base64url");
}

function positionOf(call: Call, limit: number): Position {
  const { query, cluster } = call;
  const token = query.get("continue");
  const asked = revisionOption(call);
  if (!token) {
    checkReached(call, asked);
    const match = query.get("resourceVersionMatch");
    const revision = match === "Exact" || (!match && limit > 0) ? asked : 0;
    if (revision === 0 || revision >= cluster.store.oldestRevision) return { revision, after: "" };
    throw new StatusError(410, "Expired", "The resourceVersion for the provided list is too old.");
  }

  const [, digits, after] = /^(\d+) (.+)$/s.exec(Buffer.from(token, "base64url").toString()) ?? [];
  if (after === undefined) throw badRequest("invalid continue token: continue key is not valid");
  if (asked !== 0)
    throw badRequest("specifying resource version is not allowed when using continue");
  const revision = Number(digits);
  checkReached(call, revision);
  if (revision === 0 || revision >= cluster.store.oldestRevision) return { revision, after };
  const error = new StatusError(
    410,
    "Expired",
    "The provided continue parameter is too old to display a consistent list result. Start a new list, or use the continue token in this response to read the rest at a newer version.",
  );
  error.status.metadata = { continue: tokenFor({ revision: 0, after }) };
  throw error;
}
