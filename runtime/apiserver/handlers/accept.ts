import type { Fields } from "../../util/json.js";
import { header } from "../../transport/body.js";
import type { HttpRequest } from "../../transport/transport.js";
import type { Call } from "../api.js";
import { StatusError } from "../status.js";

const PARTIAL = "PartialObjectMetadata";

/** Gives an answer the form that the client accepts. */
export type Render = (body: object) => object;

/** The `as` parameter of each JSON type that a request accepts, in order. It is empty for plain JSON. */
export function acceptedForms({ headers }: HttpRequest): string[] {
  return (header(headers, "accept") || "*/*")
    .split(",")
    .filter((type) => /^\s*(application\/(json|\*)|\*\/\*)\s*(;|$)/.test(type))
    .map((type) => /;\s*as=(\w+)/.exec(type)?.[1] ?? "");
}

/** How to write a request's answer: whole, or reduced to metadata. */
export function rendererFor({ api, http }: Call): Render {
  const form =
    http.headers.accept === "application/json"
      ? ""
      : acceptedForms(http).find((each) => each === "" || each.startsWith(PARTIAL));
  if (form === undefined)
    throw api.notImplemented(`answers of type ${header(http.headers, "accept")}`);
  if (form === "") return (body) => body;

  const reduce = ({ metadata }: Fields): Fields => ({
    kind: PARTIAL,
    apiVersion: "meta.k8s.io/v1",
    metadata,
  });
  return (body) => {
    const { kind, items, metadata } = body as Fields;
    if (kind === "Status") return body;
    const isList = Array.isArray(items) && !(metadata as Fields).uid;
    if (isList !== (form !== PARTIAL)) {
      const message = `you requested ${form}, but the requested object is ${isList ? "" : "not "}a list`;
      throw new StatusError(406, "NotAcceptable", message);
    }
    if (!isList) return reduce(body as Fields);
    const listMeta = {
      ...(metadata as Fields),
      continue: (metadata as Fields).continue || undefined,
    };
    return {
      ...reduce({ metadata: listMeta }),
      kind: form,
      items: items.length > 0 ? items.map(reduce) : null,
    };
  };
}
