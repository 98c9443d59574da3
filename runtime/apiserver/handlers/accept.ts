import type { Fields } from "../../util/json.js";
import { header } from "../../transport/body.js";
import type { HttpRequest } from "../../transport/transport.js";
import type { Call } from "../api.js";
import { StatusError } from "../status.js";
import { isList, PARTIAL, partOf, type Render } from "./forms.js";

const whole: Render = (body) => body;

/** The `as` parameter of each JSON type that a request accepts, in order. It is empty for plain JSON. */
export function acceptedForms({ headers }: HttpRequest): string[] {
  return (header(headers, "accept") || "*/*")
    .split(",")
    .filter((type) => /^\s*(application\/(json|\*)|\*\/\*)\s*(;|$)/.test(type))
    .map((type) => /;\s*as=(\w+)/.exec(type)?.[1] ?? "");
}

/** How to write a request's answer: whole, reduced to metadata, or as a table. */
export function rendererFor(call: Call): Render | Promise<Render> {
  const { api, http } = call;
  if (http.headers.accept === "application/json") return whole;
  const form = acceptedForms(http).find(
    (each) => each === "" || each === "Table" || each.startsWith(PARTIAL),
  );
  if (form === undefined)
    throw api.notImplemented(`answers of type ${header(http.headers, "accept")}`, 406);
  if (form === "Table")
    return import("../table/table.js").then(({ tableRenderer }) => tableRenderer(call));
  return form === "" ? whole : (body) => reduce(body, form);
}

function reduce(body: object, form: string): object {
  const { kind, items, metadata } = body as { kind: string; items: Fields[]; metadata: Fields };
  if (kind === "Status") return body;
  if (isList(body) !== (form !== PARTIAL)) {
    const message = `you requested ${form}, but the requested object is ${isList(body) ? "" : "not "}a list`;
    throw new StatusError(406, "NotAcceptable", message);
  }
  if (form === PARTIAL) return partOf({ metadata });
  return {
    ...partOf({ metadata: { ...metadata, continue: metadata.continue || undefined } }),
    kind: form,
    items: items.length > 0 ? items.map(partOf) : null,
  };
}
