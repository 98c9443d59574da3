import { refuser } from "../../runtime/manifests/crd.js";
import { readSchema } from "../../runtime/manifests/crd-schema.js";
import type { Manifest } from "../../runtime/manifests/index.js";
import { type Fields, getField, isObject } from "../../runtime/util/json.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { childrenOf, objectMeta } from "../definitions.js";
import type { Definition } from "../model.js";

/** The value at a path of objects, whatever the document holds on the way. */
export function dig(value: unknown, ...path: string[]): unknown {
  return path.reduce((at, key) => (isObject(at) ? getField(at, key) : undefined), value);
}

/** The name within its document that a `$ref` points at. */
export function referredName(reference: string): string {
  return reference.replace("#/components/schemas/", "").replaceAll("~1", "/").replaceAll("~0", "~");
}

/** The schemas of one OpenAPI document, read as they are asked for. */
export class DocumentSchemas {
  /** Those that were defined, by their names in the model. */
  readonly definitions = new Map<string, Definition>();
  readonly #document: Manifest;
  readonly #scope: string;

  /** `scope` sets the document's names apart, unless they are Kubernetes' own. */
  constructor(document: Manifest, scope: string) {
    this.#document = document;
    this.#scope = scope;
  }

  /** A schema as the document has it. */
  raw(name: string): Fields | undefined {
    const schema = dig(this.#document.object, "components", "schemas", name);
    return isObject(schema) ? schema : undefined;
  }

  /** Defines a schema and all that it refers to, and returns its name in the model. */
  define(name: string): string {
    const pending = [name];
    for (const next of pending) {
      const key = this.#keyOf(next);
      if (!this.definitions.has(key)) this.definitions.set(key, this.#read(next, pending));
    }
    return this.#keyOf(name);
  }

  /** A custom resource's schema as its CRD gave it, without what the server adds on publishing. */
  custom(name: string): JsonSchema {
    const schema: Definition = this.#read(name, []);
    delete schema["x-kubernetes-group-version-kind"];
    // The server publishes no fields at all for a CRD from before v1 that keeps unknown ones.
    if (!schema.properties) schema["x-kubernetes-preserve-unknown-fields"] = true;
    const restore = (node: JsonSchema): void => {
      const metadata = node.properties?.metadata;
      if (metadata?.$ref === objectMeta) node.properties!.metadata = { type: "object" };
      childrenOf(node).forEach(restore);
    };
    restore(schema);
    return schema;
  }

  #keyOf(name: string): string {
    return name.startsWith("io.k8s.") ? name : `${this.#scope}.${name}`;
  }

  #read(name: string, referred: string[]): Definition {
    const refuse = refuser(this.#document);
    const path = ["components", "schemas", name];
    const schema = readSchema(this.raw(name), path, refuse, { dialect: "openapi" });
    const link = (node: JsonSchema): void => {
      // OpenAPI ignores what stands beside a reference, so servers wrap references in `allOf`.
      if (node.allOf?.length === 1 && node.allOf[0]!.$ref !== undefined) {
        node.$ref = node.allOf[0]!.$ref;
        delete node.allOf;
      }
      if (node.$ref !== undefined) {
        const target = referredName(node.$ref);
        if (!this.raw(target)) refuse(path, `refers to ${node.$ref}, which the document lacks`);
        referred.push(target);
        node.$ref = this.#keyOf(target);
      }
      childrenOf(node).forEach(link);
    };
    link(schema);
    return schema;
  }
}
