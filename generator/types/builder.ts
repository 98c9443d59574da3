import { getField, isObject } from "../../runtime/util/json.js";
import { apiVersionOf } from "../../runtime/meta/resource.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { builtInDefaults } from "../../runtime/schema/built-in-defaults/index.js";
import { isNullByDefault } from "../../runtime/schema/go-tags.js";
import { holdsBigint } from "../exact-values.js";
import { homeFinder, shippedTypes, shortName } from "../definitions.js";
import type { ApiResource, Definition, Module } from "../model.js";
import { withCombinators } from "./combinators.js";
import {
  arrayOf,
  enumOf,
  mapOf,
  type Member,
  orNull,
  scalarTypes,
  type Struct,
  structType,
  shippedType,
  type Type,
  unionOf,
  unknownType,
} from "./type.js";
import { hasDefault, tagsOf } from "./tags.js";
import { variantsOf } from "./unions.js";

/** Where a schema stands. */
interface Context {
  readonly module: Module;
  /** Within a CRD, where the schema is the whole truth. Other schemas only describe Go types. */
  readonly custom: boolean;
  /** The name of the definition that it is in. */
  readonly definition?: string | undefined;
}

type Body = Pick<Struct, "members" | "rest" | "base" | "variants">;

const objectMeta = shippedType("ObjectMeta");
const conditionStatus = enumOf(["True", "False", "Unknown"]);
const typeFields = ["apiVersion", "kind", "metadata"];

/** What the CRD API's untyped definitions take besides a schema. Only their Go code says so. */
const schemaOr: Record<string, (schema: Type) => Type> = {
  JSONSchemaPropsOrArray: arrayOf,
  JSONSchemaPropsOrBool: () => scalarTypes.boolean,
  JSONSchemaPropsOrStringArray: () => arrayOf(scalarTypes.string),
};

/** Turns schemas into types, giving equal objects within a group one struct. */
export class TypeBuilder {
  /** The structs of kinds and definitions, from which all others are reached. */
  readonly owners: Struct[] = [];
  readonly #definitions: ReadonlyMap<string, Definition>;
  readonly #homeOf: (definition: string) => Module | undefined;
  readonly #types = new Map<string, Type>();
  /** The kinds that cannot be read back, and so need no name. */
  readonly #unstored = new Set<string | undefined>();
  /** Owners whose members are still to be read. Putting that off is what allows recursion. */
  readonly #unfinished: (() => void)[] = [];
  #structCount = 0;

  constructor(modules: readonly Module[], definitions: ReadonlyMap<string, Definition>) {
    this.#definitions = definitions;
    this.#homeOf = homeFinder(modules);
    for (const { schema, verbs } of modules.flatMap(({ resources }) => resources)) {
      if (!verbs.includes("get") && !verbs.includes("list")) this.#unstored.add(schema.$ref);
    }
  }

  /** The type of a resource's objects. */
  kind(resource: ApiResource, module: Module): Type {
    const { kind, custom, deprecationWarning, schema } = resource;
    const root = schema.$ref === undefined ? schema : this.#definitions.get(schema.$ref)!;
    const apiVersion = apiVersionOf(resource);
    return this.#once(`${apiVersion} kind ${kind}`, () =>
      this.#own(
        { name: kind, module, isKind: true },
        root,
        { module, custom, definition: schema.$ref },
        deprecationWarning,
        {
          apiVersion,
          kind,
          isStored: custom || !this.#unstored.has(schema.$ref),
        },
      ),
    );
  }

  /** The type of what a subresource takes. */
  body(name: string, module: Module): Type {
    const definition = this.#definitions.get(name)!;
    const [type, ...others] = [definition["x-kubernetes-group-version-kind"] ?? []].flat();
    if (typeof type?.kind !== "string" || others.length > 0 || shippedTypes.has(name)) {
      return this.#reference(name, { module, custom: false });
    }
    const home = this.#homeOf(name) ?? module;
    const resource = home.resources.find(({ schema }) => schema.$ref === name);
    if (resource) return this.kind(resource, home);
    const owner = { name: shortName(name), module: home, isKind: false };
    const identity = { apiVersion: apiVersionOf(type), kind: type.kind, isStored: false };
    return this.#once(`${home.group} body ${name}`, () =>
      this.#own(owner, definition, { module: home, custom: false }, undefined, identity),
    );
  }

  /** Completes every struct that was asked for. */
  finish(): void {
    for (const complete of this.#unfinished) complete();
    this.#unfinished.length = 0;
  }

  #once(key: string, create: () => Type): Type {
    let type = this.#types.get(key);
    if (!type) {
      // What a definition that is not an object sees of itself.
      this.#types.set(key, unknownType);
      this.#types.set(key, (type = create()));
    }
    return type;
  }

  #own(
    owner: NonNullable<Struct["owner"]>,
    given: JsonSchema,
    context: Context,
    deprecation?: string,
    identity?: { apiVersion: string; kind: string; isStored: boolean },
  ): Type {
    const schema = this.#fold(given);
    const deprecated =
      deprecation === undefined ? "" : `@deprecated ${deprecation.replace(/\s+/g, " ")}\n`;
    const tags = tagsOf(schema, context.custom) + deprecated;
    const { description = "" } = schema;
    const { definition } = context;
    const struct: Struct = {
      id: this.#structCount++,
      owner,
      definition,
      members: [],
      description,
      tags,
    };
    this.owners.push(struct);
    this.#unfinished.push(() => {
      if (!identity) return void Object.assign(struct, this.#body(schema, context));
      const head = [
        bare("apiVersion", enumOf([identity.apiVersion]), false),
        bare("kind", enumOf([identity.kind]), false),
        this.#metadata(schema, context, !identity.isStored),
      ];
      Object.assign(struct, this.#body(schema, context, head));
    });
    return structType(struct);
  }

  #fold(schema: JsonSchema): JsonSchema {
    return withCombinators(schema, (name) => this.#definitions.get(name));
  }

  #reference(name: string, context: Context): Type {
    const shipped = shippedTypes.get(name);
    if (shipped) return shippedType(shipped);
    const or = getField(schemaOr, shortName(name));
    const props = name.replace(/Or\w+$/, "");
    if (or && this.#definitions.has(props)) {
      const schema = this.#reference(props, context);
      return unionOf([schema, or(schema)]);
    }
    const definition = this.#fold(this.#definitions.get(name)!);
    const home = this.#homeOf(name);
    // A kind within another object leaves out its type, so it is not the kind's own type.
    const isEmbedded = home?.resources.some(({ schema }) => schema.$ref === name);
    const module = home && !isEmbedded ? home : context.module;
    return this.#once(`${module.group} definition ${name}`, () => {
      if (!definition.properties) return this.#type(definition, { module, custom: false });
      const owner = {
        name: (isEmbedded ? "Embedded" : "") + shortName(name),
        module,
        isKind: false,
      };
      return this.#own(owner, definition, { module, custom: false, definition: name });
    });
  }

  /** `keepsUnknown` is passed on by a list that preserves unknown fields. */
  #type(given: JsonSchema, context: Context, keepsUnknown = false): Type {
    const schema = this.#fold(given);
    // No literal type says a large integer in a field that is typed as a number. A tag lists them.
    const values = holdsBigint(schema.enum)
      ? undefined
      : schema.enum?.filter((value) => fits(value, schema));
    const type = values
      ? enumOf([...new Map(values.map((value) => [JSON.stringify(value), value])).values()])
      : this.#nonNullType(schema, context, keepsUnknown);
    // Null skips `allOf` and its like, but not the schema's own enum, where it matches no entry at all.
    return schema.nullable && !given.enum ? orNull(type) : type;
  }

  #nonNullType(schema: JsonSchema, context: Context, keepsUnknown: boolean): Type {
    if (schema.$ref !== undefined) return this.#reference(schema.$ref, context);
    if (schema["x-kubernetes-int-or-string"]) return shippedType("IntOrString");
    // To a CRD's validator this format means nothing, and `type: string` stands.
    if (schema.format === "int-or-string" && !(context.custom && schema.type)) {
      return shippedType("IntOrString");
    }
    const { properties, additionalProperties, items } = schema;
    const isOpen = keepsUnknown || schema["x-kubernetes-preserve-unknown-fields"] === true;
    const hasFields = Boolean(properties || additionalProperties);
    const list = (): Type => arrayOf(items ? this.#type(items, context, isOpen) : unknownType);
    if (context.custom && schema.type === undefined && (hasFields || items)) {
      // With no type, the fields bind only a value that is an object, and the items only a list.
      return unionOf([
        this.#object(schema, context, isOpen),
        list(),
        ...Object.values(scalarTypes),
      ]);
    }
    const type = schema.type ?? (hasFields ? "object" : items && "array");
    if (type === "array") return list();
    if (type === "object") return this.#object(schema, context, isOpen);
    if (type !== undefined) return scalarTypes[type];
    const branches = schema.oneOf ?? schema.anyOf;
    if (!branches?.length) return unknownType;
    return unionOf(branches.map((branch) => this.#type(branch, context, isOpen)));
  }

  #object(schema: JsonSchema, context: Context, isOpen: boolean): Type {
    const head = schema["x-kubernetes-embedded-resource"]
      ? this.#embeddedHead(schema, context)
      : [];
    const body = this.#body(schema, context, head, isOpen);
    if (body.members.map(({ name }) => name).join() === "key,operator,values")
      body.members = body.members.map(asUncheckedOperator);
    if (body.members.length === 0) return mapOf(body.rest ?? enumOf([]));
    const variants = variantsOf(schema, body.members);
    return this.#struct({ ...body, variants }, schema.description ?? "", context);
  }

  #struct(body: Body, description: string, { module }: Context): Type {
    let key = `${module.group} struct ${body.base} ${body.rest?.key}`;
    for (const member of [...body.members, ...(body.variants?.flat() ?? [])]) {
      key += `\0${member.name}\0${member.optional}${member.type.key}\0${member.description}\0${member.tags}`;
    }
    const type = this.#once(key, () =>
      structType({ ...body, id: this.#structCount++, description, tags: "" }),
    );
    // A description that not all of its uses share is about one of the fields, and stays there.
    if (type.struct!.description !== description) type.struct!.description = "";
    return type;
  }

  /** An object's fields. `head` stands in for its `apiVersion`, `kind` and `metadata`. */
  #body(schema: JsonSchema, context: Context, head: Member[] = [], isOpen = false): Body {
    const { properties, additionalProperties: values, required = [] } = schema;
    const keepsUnknown =
      isOpen ||
      values === true ||
      schema["x-kubernetes-preserve-unknown-fields"] ||
      // Go types that write their own JSON are published as bare objects.
      (!context.custom && !properties && values === undefined);
    const rest =
      typeof values === "object"
        ? this.#type(values, context)
        : keepsUnknown
          ? unknownType
          : undefined;

    const declared = Object.keys(properties ?? {});
    const needed = new Set(required);
    const names = rest && needed.size > 0 ? [...new Set([...declared, ...needed])] : declared;
    const members = [...head];
    for (const name of names.sort()) {
      if (head.length > 0 && typeFields.includes(name)) continue;
      const field = getField(properties, name);
      members.push(
        field ? this.#member(name, field, needed.has(name), context) : bare(name, rest!, false),
      );
    }
    return rest ? { members, rest } : { members };
  }

  #member(name: string, given: JsonSchema, required: boolean, context: Context): Member {
    const schema = this.#fold(given);
    // Only of Kubernetes' own Go types is it known how they are written out.
    const goType = context.definition?.startsWith("io.k8s.") ? shortName(context.definition) : "";
    const isVerdict = name === "status" && goType.endsWith("Condition");
    const type = isVerdict ? conditionStatus : this.#type(given, context);
    const target =
      schema.$ref === undefined || type.struct ? undefined : this.#definitions.get(schema.$ref);
    // A default that only the Go code has. A zero one is no valid value.
    const unpublished = getField(builtInDefaults.get(context.definition ?? "")?.always, name);
    const inner = schema.items ?? (schema.additionalProperties as JsonSchema | undefined);
    return {
      name,
      type: goType && isNullByDefault(name, { goType }) ? orNull(type) : type,
      optional: !required || hasDefault(schema, context.custom) || Boolean(unpublished),
      // A Go struct that is no pointer has the default `{}`. A zero default is often left out.
      defaulted: context.custom ? schema.default != null : Boolean(goType && schema.default),
      description: schema.description ?? inner?.description ?? "",
      tags: tagsOf(
        target?.type === "string" && !type.shipped ? { ...target, ...schema } : schema,
        context.custom,
      ),
    };
  }

  /** The fields that the server gives an embedded resource, whether or not it declares them. */
  #embeddedHead(schema: JsonSchema, context: Context): Member[] {
    const head = ["apiVersion", "kind"].map((name) => {
      const declared = { ...getField(schema.properties, name), description: "" };
      return this.#member(name, { ...declared, type: "string" }, true, context);
    });
    const isRequired =
      schema.required?.includes("metadata") && !schema.properties?.metadata?.default;
    return [...head, this.#metadata(schema, context, !isRequired)];
  }

  /** `metadata` is always an `ObjectMeta`, but a schema may narrow the names in it. */
  #metadata(parent: JsonSchema, context: Context, optional: boolean): Member {
    const { properties, required = [] } = this.#fold(parent.properties?.metadata ?? {});
    const members = ["generateName", "name", "namespace"].flatMap((name) => {
      const schema: JsonSchema = { ...getField(properties, name), type: "string", nullable: false };
      const member = this.#member(name, schema, required.includes(name), context);
      return member.tags || member.type.enum || !member.optional ? [member] : [];
    });
    const type = members.length
      ? this.#struct({ members, base: "ObjectMeta" }, "", context)
      : objectMeta;
    return bare("metadata", type, optional);
  }
}

const bare = (name: string, type: Type, optional: boolean): Member => ({
  name,
  type,
  optional,
  description: "",
  tags: "",
});

/** Marks a selector's operator that the schema leaves open, so that the selector fits `labelSelector`. */
const asUncheckedOperator = (member: Member): Member =>
  member.name === "operator" && member.type === scalarTypes.string
    ? { ...member, type: shippedType("UncheckedString") }
    : member;

/** Whether an enum's entry is of the schema's type, as it must be for the server to accept it. */
function fits(value: unknown, schema: JsonSchema): boolean {
  if (schema["x-kubernetes-int-or-string"])
    return typeof value === "string" || Number.isInteger(value);
  switch (schema.type) {
    case undefined:
      return value !== null;
    case "integer":
      return Number.isInteger(value);
    case "array":
      return Array.isArray(value);
    case "object":
      return isObject(value);
    default:
      return typeof value === schema.type;
  }
}
