import type { List, UnknownObject } from "../../meta/object.js";
import type { Fields } from "../../util/json.js";
import type { Call } from "../api.js";
import { isList, partOf, type Render } from "../handlers/forms.js";
import { badRequest } from "../status.js";
import { AGE, type Column, columnOf, NAME } from "./columns.js";

const SCALE = [
  { name: "Desired", type: "integer", jsonPath: ".spec.replicas" },
  { name: "Available", type: "integer", jsonPath: ".status.replicas" },
];

async function columnsOf({ api, kind, subresource }: Call): Promise<readonly Column[]> {
  if (subresource === "scale") return [NAME, ...SCALE.map(columnOf), AGE];
  const own = await api.columnsOf?.(kind);
  return own ?? [NAME, ...(kind.source.printerColumns?.map(columnOf) ?? [AGE])];
}

/** Writes objects and lists as the Table that `kubectl get` prints. */
export async function tableRenderer(call: Call): Promise<Render> {
  const include = call.query.get("includeObject") || "Metadata";
  if (!/^(None|Metadata|Object)$/.test(include))
    throw badRequest(`unrecognized includeObject value: ${JSON.stringify(include)}`);
  const columns = await columnsOf(call);
  const { apiVersion, resource } = call.kind;
  // The items of a built-in kind's list have no type of their own.
  const whole = (object: UnknownObject): object => ({
    ...object,
    apiVersion: object.apiVersion ?? apiVersion,
    kind: object.kind ?? resource.kind,
  });
  const rowOf = (object: UnknownObject): Fields => ({
    cells: columns.map(({ cell }) => cell(object) ?? null),
    object: include === "None" ? null : include === "Object" ? whole(object) : partOf(object),
  });

  let definitions: Fields[] | null = columns.map(
    ({ name, type, format = "", description = "", priority = 0 }) => {
      return { name, type, format, description, priority };
    },
  );
  return (body) => {
    const object = body as UnknownObject;
    if (object.kind === "Status") return body;
    const { items, metadata } = isList(body)
      ? (body as List<UnknownObject>)
      : { items: [object], metadata: { resourceVersion: object.metadata.resourceVersion } };
    // A watch names its columns once.
    const columnDefinitions = definitions;
    definitions = null;
    return {
      kind: "Table",
      apiVersion: "meta.k8s.io/v1",
      metadata: { ...metadata, continue: (metadata as Fields).continue || undefined },
      columnDefinitions,
      rows: items.map(rowOf),
    };
  };
}
