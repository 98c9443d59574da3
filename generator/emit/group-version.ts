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
import {
  docComment,
  type ImportExtension,
  Imports,
  moduleOf,
  propertyName,
  quote,
  specifier,
} from "./text.js";

const union = (values: readonly string[]): string => values.map(quote).join(" | ");
const list = (values: readonly string[]): string => `[${values.map(quote).join(", ")}]`;

/** A doc comment about a resource, which also says when its version is deprecated. */
function docs(description: string, { deprecationWarning }: ApiResource): string {
  const tags =
    deprecationWarning === undefined
      ? ""
      : `@deprecated ${deprecationWarning.replace(/\s+/g, " ")}`;
  return docComment({ description, tags });
}

/** A class that holds one value, for its methods to pass descriptors to. */
function accessorClass(
  name: string,
  doc: string,
  field: string,
  type: string,
  methods: string[],
): string {
  return `/** ${doc} */
export class ${name} {
readonly #${field}: ${type};

constructor(${field}: ${type}) {
this.#${field} = ${field};
}

${methods.join("\n\n")}
}`;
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
    const versions = (resource.custom ? versionsOf(resource) : []).flatMap((other) =>
      other === resource ? [] : `${propertyName(other.version)}: ${typeOf(other)}`,
    );
    return [
      ...(verbs.length < allVerbs.length ? [`verbs: ${union(verbs)}`] : []),
      ...special.map(({ name }) => `${name}: true`),
      ...(resource.strategicMerge ? ["strategicMerge: true"] : []),
      ...(selectableFields ? [`fields: ${union(selectableFields)}`] : []),
      ...(rest.length ? [`subresources: { ${rest.join("; ")} }`] : []),
      ...(versions.length ? [`versions: { ${versions.join("; ")} }`] : []),
    ];
  }

  function describe({ resource, descriptor, exported }: ResourceNames): string[] {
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
    const type = `${shipped.use("Resource")}<${types.join(", ")}>`;
    // This export hides a kind of the same spelling, so it has to be that type as well.
    const hidden = module.resources.find((other) => other.kind === exported);
    return [
      docs(`Describes ${kind} to clients, informers and controllers.`, resource) +
        `export const ${descriptor}: ${type} = {\n${fields.join(",\n")} };`,
      ...(hidden ? [`export type ${descriptor} = ${typeOf(hidden)};`] : []),
      ...(descriptor === exported ? [] : [`export { ${descriptor} as ${exported} };`]),
    ];
  }

  function clientAccessor({ resource, descriptor, accessor }: ResourceNames): string {
    const client = shipped.use("ClientFor");
    if (resource.scope === "Cluster") {
      return `${docs(`The cluster's ${resource.kind} objects.`, resource)}${accessor}(): ${client}<typeof ${descriptor}> {
return this.#connection.client(${descriptor});
}`;
    }
    const doc = `The ${resource.kind} objects of one namespace, or of \`ALL_NAMESPACES\`.`;
    return `${docs(doc, resource)}${accessor}<N extends ${shipped.use("NamespaceScope")}>(${namespace}: N): ${client}<typeof ${descriptor}, N> {
return this.#connection.client(${descriptor}, ${namespace});
}`;
  }

  function informerAccessor({ resource, descriptor, accessor }: ResourceNames): string {
    const type = `${shipped.use("InformerOptionsFor")}<typeof ${descriptor}>`;
    const doc = `The shared informer and lister of ${resource.kind} objects.`;
    return `${docs(doc, resource)}${accessor}(${options}?: ${type}): ${shipped.use("InformerFor")}<typeof ${descriptor}> {
return this.#cache.informer(${descriptor}, ${options});
}`;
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
  return moduleOf([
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
