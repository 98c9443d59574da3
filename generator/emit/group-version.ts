import type {
  ClassDeclarationStructure,
  MethodDeclarationStructure,
  OptionalKind,
  VariableDeclarationKind,
} from "ts-morph";
import { apiVersionOf } from "../../runtime/meta/resource.js";
import {
  allVerbs,
  type ApiResource,
  type ApiSubresource,
  folderOf,
  type Module,
} from "../model.js";
import { isWatchable, type ModuleNames, type ResourceNames } from "../names/module.js";
import { NameScope, reservedWords } from "../names/scope.js";
import type { TypeLayout } from "../types/layout.js";
import { ModuleImports } from "./references.js";
import { printModule, type Statement, StructureKind } from "./structures.js";
import { docLines, type ImportExtension, Imports, propertyName, quote, specifier } from "./text.js";

type Method = OptionalKind<MethodDeclarationStructure>;

const union = (values: readonly string[]): string => values.map(quote).join(" | ");
const list = (values: readonly string[]): string => `[${values.map(quote).join(", ")}]`;

/** A doc comment about a resource, which also says when its version is deprecated. */
function docs(description: string, { deprecationWarning }: ApiResource): string[] {
  const tags =
    deprecationWarning === undefined
      ? ""
      : `@deprecated ${deprecationWarning.replace(/\s+/g, " ")}`;
  return [docLines({ description, tags }).join("\n")];
}

/** A class that holds one value, for its methods to pass descriptors to. */
function accessorClass(
  name: string,
  doc: string,
  field: string,
  type: string,
  methods: Method[],
): ClassDeclarationStructure {
  return {
    kind: StructureKind.Class,
    docs: [doc],
    isExported: true,
    name,
    properties: [{ name: `#${field}`, type, isReadonly: true }],
    ctors: [{ parameters: [{ name: field, type }], statements: `this.#${field} = ${field};` }],
    methods,
  };
}

/** The source of a module's `index.ts`: its descriptors, its client and its informers. */
export function emitGroupVersion(
  module: Module,
  names: ModuleNames,
  layout: TypeLayout,
  versionsOf: (resource: ApiResource) => readonly ApiResource[],
  extension: ImportExtension,
): string {
  const apiVersion = apiVersionOf(module);
  const scope = new NameScope([
    ...reservedWords,
    ...layout.exports
      .get(module)!
      .filter(({ struct }) => struct.owner)
      .map(({ name }) => name),
    ...names.resources.map(({ descriptor }) => descriptor),
    names.client,
    names.informers ?? "",
  ]);
  const namespace = scope.claim("namespace");
  const options = scope.claim("options");
  const shipped = new Imports(scope);
  const others = new ModuleImports(module, scope);
  const ownTypes = new Set<string>();

  function typeOf(part: ApiResource | ApiSubresource): string {
    const type = layout.types.get(part);
    if (type?.shipped) return shipped.use(type.shipped);
    if (!type?.struct?.owner) return type ? "unknown" : "never";
    const { module: home, name } = layout.declarations.get(type.struct)!;
    if (home !== module) return others.use(home, name);
    ownTypes.add(name);
    return name;
  }

  function traitsOf(resource: ApiResource): string[] {
    const { verbs, selectableFields, subresources } = resource;
    const special = subresources.filter(
      ({ name, verbs, body }) =>
        verbs.includes("update") &&
        (name === "status" || (name === "scale" && (body ?? "Scale").endsWith("Scale"))),
    );
    const rest = subresources
      .filter((each) => !special.includes(each))
      .map(
        (each) =>
          `${propertyName(each.name)}: ${shipped.use("Subresource")}<${typeOf(each)}, ${union(each.verbs)}>`,
      );
    const versions = [
      ...(resource.custom ? versionsOf(resource) : []).flatMap((other) =>
        other === resource ? [] : `${propertyName(other.version)}: ${typeOf(other)}`,
      ),
      ...(resource.unservedVersions ?? []).map(
        (name) => `${propertyName(name)}: ${shipped.use("UnknownObject")}`,
      ),
    ];
    return [
      ...(verbs.length < allVerbs.length ? [`verbs: ${union(verbs)}`] : []),
      ...special.map(({ name }) => `${name}: true`),
      ...(resource.strategicMerge ? ["strategicMerge: true"] : []),
      ...(selectableFields ? [`fields: ${union(selectableFields)}`] : []),
      ...(rest.length ? [`subresources: { ${rest.join("; ")} }`] : []),
      ...(versions.length ? [`versions: { ${versions.join("; ")} }`] : []),
    ];
  }

  function describe({ resource, descriptor, exported }: ResourceNames): Statement[] {
    const { kind, verbs, subresources } = resource;
    const traits = traitsOf(resource);
    const types = [
      typeOf(resource),
      quote(resource.scope),
      ...(traits.length ? [`{ ${traits.join("; ")} }`] : []),
    ];
    const fields = [
      ...(["group", "version", "kind", "plural", "scope"] as const).map(
        (key) => `${key}: ${quote(resource[key])}`,
      ),
      ...(verbs.length < allVerbs.length ? [`verbs: ${list(verbs)}`] : []),
      ...(subresources.length
        ? [`subresources: ${list(subresources.map(({ name }) => name))}`]
        : []),
    ];
    const declaration = {
      name: descriptor,
      type: `${shipped.use("Resource")}<${types.join(", ")}>`,
      initializer: `{\n${fields.join(",\n")} }`,
    };
    // This export hides a kind of the same spelling, so it has to be that type as well.
    const hidden = module.resources.find((other) => other.kind === exported);
    return [
      {
        kind: StructureKind.VariableStatement,
        docs: docs(`Describes ${kind} to clients, informers and controllers.`, resource),
        isExported: true,
        declarationKind: "const" as VariableDeclarationKind,
        declarations: [declaration],
      },
      ...(hidden ? [`export type ${descriptor} = ${typeOf(hidden)};`] : []),
      ...(descriptor === exported ? [] : [`export { ${descriptor} as ${exported} };`]),
    ];
  }

  function clientAccessor({ resource, descriptor, accessor }: ResourceNames): Method {
    const client = shipped.use("ClientFor");
    if (resource.scope === "Cluster") {
      return {
        docs: docs(`The cluster's ${resource.kind} objects.`, resource),
        name: accessor,
        returnType: `${client}<typeof ${descriptor}>`,
        statements: `return this.#connection.client(${descriptor});`,
      };
    }
    return {
      docs: docs(
        `The ${resource.kind} objects of one namespace, or of \`ALL_NAMESPACES\`.`,
        resource,
      ),
      name: accessor,
      typeParameters: [{ name: "N", constraint: shipped.use("NamespaceScope") }],
      parameters: [{ name: namespace, type: "N" }],
      returnType: `${client}<typeof ${descriptor}, N>`,
      statements: `return this.#connection.client(${descriptor}, ${namespace});`,
    };
  }

  function informerAccessor({ resource, descriptor, accessor }: ResourceNames): Method {
    const type = `${shipped.use("InformerOptionsFor")}<typeof ${descriptor}>`;
    return {
      docs: docs(`The shared informer and lister of ${resource.kind} objects.`, resource),
      name: accessor,
      parameters: [{ name: options, type, hasQuestionToken: true }],
      returnType: `${shipped.use("InformerFor")}<typeof ${descriptor}>`,
      statements: `return this.#cache.informer(${descriptor}, ${options});`,
    };
  }

  const groups = names.resources.map(describe);
  const clients = names.resources.map(clientAccessor);
  const connection = shipped.use("Connection");
  groups.push([
    accessorClass(
      names.client,
      `The clients of \`${apiVersion}\`.`,
      "connection",
      connection,
      clients,
    ),
  ]);
  if (names.informers) {
    const informers = names.resources
      .filter(({ resource }) => isWatchable(resource))
      .map(informerAccessor);
    const cache = shipped.use("InformerCache");
    groups.push([
      accessorClass(
        names.informers,
        `The informers of \`${apiVersion}\`.`,
        "cache",
        cache,
        informers,
      ),
    ]);
  }
  // `export *` passes on every name but this one.
  const isDefault =
    module.resources.some(({ kind }) => kind === "default") &&
    names.resources.every(({ exported }) => exported !== "default");
  const types = quote(specifier(folderOf(module), `${folderOf(module)}/types`, extension));
  return printModule([
    [
      `import type { ${shipped.specifiers.join(", ")} } from "kubeloom";`,
      ...others.statements(extension),
      `import type { ${[...ownTypes].sort().join(", ")} } from ${types};`,
    ],
    [
      `export type * from ${types};`,
      ...(isDefault ? [`export type { default } from ${types};`] : []),
    ],
    ...groups,
  ]);
}
