import type { Fields } from "../../util/json.js";

/** Gives an answer the form that the client accepts. */
export type Render = (body: object) => object;

/** The kind of an object that is reduced to its metadata. */
export const PARTIAL = "PartialObjectMetadata";

/** An object, reduced to its metadata. */
export function partOf({ metadata }: Fields): Fields {
  return { kind: PARTIAL, apiVersion: "meta.k8s.io/v1", metadata };
}

/** Whether an answer is a list. A custom resource may have `items` too, but it also has a uid. */
export function isList(body: object): boolean {
  const { items, metadata } = body as Fields;
  return Array.isArray(items) && !(metadata as Fields).uid;
}
