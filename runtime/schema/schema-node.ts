import { getField, isObject } from "../util/json.js";
import type { JsonSchema, Schemas } from "../meta/schema.js";
import { objectFields, objectMetaSchema } from "./meta-schemas.js";

type Definitions = Schemas["definitions"];

/** A schema with its references followed on demand, and what merging needs to know of it. */
export class SchemaNode {
  /** Any value: its objects merge field by field, and its lists are atomic. */
  static readonly ANY: SchemaNode = new this({}, {}, true);
  static readonly METADATA: SchemaNode = new this({ $ref: "ObjectMeta" }, {}, false);

  readonly schema: JsonSchema;
  /** The Go type that a reference named, such as `Quantity`. */
  readonly goType: string | undefined;
  readonly #definitions: Definitions;
  /** Whether it, or anything above it, keeps unknown fields. */
  readonly #open: boolean;
  #fields: Map<string, SchemaNode> | undefined;
  #rest: SchemaNode | undefined;
  #items: SchemaNode | undefined;

  /** The node of a whole object. */
  static ofObject(schema: JsonSchema, definitions: Definitions): SchemaNode {
    return new SchemaNode(
      { ...schema, "x-kubernetes-embedded-resource": true },
      definitions,
      false,
    );
  }

  private constructor(given: JsonSchema, definitions: Definitions, open: boolean) {
    let schema = given;
    if (given.$ref !== undefined) {
      this.goType = given.$ref.slice(given.$ref.lastIndexOf(".") + 1);
      const target =
        this.goType === "ObjectMeta" ? objectMetaSchema : getField(definitions, given.$ref);
      if (!target) throw new TypeError(`The schemas refer to ${given.$ref}, and do not define it`);
      schema = { ...target, ...given };
    }
    if (schema["x-kubernetes-embedded-resource"]) {
      schema = { ...schema, properties: { ...schema.properties, ...objectFields } };
    }
    this.schema = schema;
    this.#definitions = definitions;
    this.#open =
      (open && this.goType === undefined) ||
      schema["x-kubernetes-preserve-unknown-fields"] === true;
  }

  #below(schema: JsonSchema): SchemaNode {
    return new SchemaNode(schema, this.#definitions, this.#open);
  }

  /** The declared fields of an object. */
  get fields(): ReadonlyMap<string, SchemaNode> {
    return (this.#fields ??= new Map(
      Object.entries(this.schema.properties ?? {}).map(([name, each]) => [name, this.#below(each)]),
    ));
  }

  /** The node of an object's field, if it may have that field. */
  field(name: string): SchemaNode | undefined {
    const declared = this.fields.get(name);
    if (declared) return declared;
    const { additionalProperties: rest } = this.schema;
    if (isObject(rest)) return (this.#rest ??= this.#below(rest));
    return (rest ?? (this.#open || this.fields.size === 0)) ? SchemaNode.ANY : undefined;
  }

  /** The node of a list's items. */
  get items(): SchemaNode {
    return (this.#items ??= this.schema.items ? this.#below(this.schema.items) : SchemaNode.ANY);
  }

  /** The fields that identify a list's items: none in a set, and `undefined` in an atomic list. */
  get keys(): readonly string[] | undefined {
    const { schema } = this;
    const type = schema["x-kubernetes-list-type"];
    if (type === "map") return schema["x-kubernetes-list-map-keys"]?.toSorted();
    if (type !== undefined) return type === "set" ? [] : undefined;
    const key = schema["x-kubernetes-patch-merge-key"];
    return this.mergesInPatches ? (key === undefined ? [] : [key]) : undefined;
  }

  /** Whether a strategic merge patch merges this list rather than replacing it. */
  get mergesInPatches(): boolean {
    return this.schema["x-kubernetes-patch-strategy"]?.includes("merge") === true;
  }

  /** Whether an object has one owner as a whole. */
  get isAtomicMap(): boolean {
    return this.schema["x-kubernetes-map-type"] === "atomic" || this.goType === "RawExtension";
  }
}
