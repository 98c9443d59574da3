import type { UnknownObject } from "../meta/object.js";
import type { Resource } from "../meta/resource.js";

/** The resource of Secrets. */
export const secrets: Resource<UnknownObject, "Namespaced"> = {
  group: "",
  version: "v1",
  kind: "Secret",
  plural: "secrets",
  scope: "Namespaced",
};
