import type { JsonSchema } from "../runtime/meta/schema.js";
import type { Module } from "./model.js";

const meta = "io.k8s.apimachinery.pkg.apis.meta.v1";

/** The name of `ObjectMeta`'s definition. */
export const objectMeta = `${meta}.ObjectMeta`;

/** The definitions whose types `kubeloom` exports, and the names it gives them. */
export const shippedTypes: ReadonlyMap<string, string> = new Map([
  ...[
    "Condition",
    "LabelSelector",
    "LabelSelectorRequirement",
    "ListMeta",
    "ManagedFieldsEntry",
    "ObjectMeta",
    "OwnerReference",
    "Status",
  ].map((name) => [`${meta}.${name}`, name] as const),
  ["io.k8s.apimachinery.pkg.util.intstr.IntOrString", "IntOrString"],
  ["io.k8s.api.autoscaling.v1.Scale", "Scale"],
]);

/** A definition's name without its package: `PodSpec` for `io.k8s.api.core.v1.PodSpec`. */
export function shortName(definition: string): string {
  return definition.slice(definition.lastIndexOf(".") + 1);
}

const packageOf = (definition: string): string =>
  definition.slice(0, -shortName(definition).length);

/** Finds the module whose kinds are in the same package as a definition, where one is generated. */
export function homeFinder(modules: readonly Module[]): (definition: string) => Module | undefined {
  const homes = new Map<string, Module>();
  for (const module of modules.toReversed()) {
    for (const { schema } of module.resources) {
      if (schema.$ref !== undefined) homes.set(packageOf(schema.$ref), module);
    }
  }
  return (definition) => homes.get(packageOf(definition));
}

/** The schemas directly within one. */
export function childrenOf(schema: JsonSchema): JsonSchema[] {
  const { properties = {}, items, additionalProperties, not, allOf, anyOf, oneOf } = schema;
  return [Object.values(properties), items, additionalProperties, not, allOf, anyOf, oneOf]
    .flat()
    .filter((child) => typeof child === "object");
}

/** The names of the definitions that a schema itself refers to. */
export function referencesOf(schema: JsonSchema): string[] {
  const own = schema.$ref === undefined ? [] : [schema.$ref];
  return own.concat(childrenOf(schema).flatMap(referencesOf));
}
