import { stringifyJson } from "../../meta/encode.js";
import type { List, ListMeta, UnknownObject } from "../../meta/object.js";
import type { Fields } from "../../util/json.js";
import type { Call, Reply } from "../api.js";
import type { Kind } from "../kinds/kind.js";
import type { Render } from "./forms.js";

/** Some objects of a list. Only the last part has `metadata`. */
export interface Part {
  readonly items: UnknownObject[];
  readonly metadata?: ListMeta;
}

/** A list, as it is read from storage. */
export type Parts = AsyncGenerator<Part, void, undefined>;

/** A list as the server writes it. The items of a built-in kind have no type of their own. */
export function listOf(kind: Kind, { items, metadata = {} }: Part): List<object> {
  const { custom, listKind = `${kind.resource.kind}List` } = kind.source;
  return {
    apiVersion: kind.apiVersion,
    kind: listKind,
    metadata: custom ? { continue: "", ...metadata } : metadata,
    items: custom ? items : items.map(({ apiVersion: _version, kind: _kind, ...rest }) => rest),
  };
}

/** The answer with a list. A failure in its first part is a `Status`; a later one can only cut it short. */
export async function replyWithList({ api, kind }: Call, parts: Parts): Promise<Reply> {
  const items: UnknownObject[] = [];
  for (;;) {
    const part = (await parts.next()).value as Part;
    items.push(...part.items);
    if (part.metadata) return { code: 200, body: listOf(kind, { ...part, items }) };
    if (api.answersInParts)
      return { code: 200, body: listOf(kind, part), rest: listsOf(kind, parts) };
  }
}

async function* listsOf(kind: Kind, parts: Parts): AsyncIterable<object> {
  for await (const part of parts) yield listOf(kind, part);
}

/** Writes the parts of a list or a Table as one. `first` is rendered already, and is not empty. */
export async function* joinParts(
  first: object,
  rest: AsyncIterable<object>,
  render: Render,
): AsyncIterable<Uint8Array> {
  const field = "rows" in first ? "rows" : "items";
  const { metadata: _, [field]: entries, ...head } = first as Fields;
  yield Buffer.from(stringifyJson({ ...head, [field]: entries }).slice(0, -"]}".length));
  let last = first as Fields;
  for await (const part of rest) {
    last = render(part) as Fields;
    const text = stringifyJson(last[field] ?? []).slice(1, -1);
    if (text) yield Buffer.from(`,${text}`);
  }
  yield Buffer.from(`],"metadata":${stringifyJson(last.metadata)}}`);
}
