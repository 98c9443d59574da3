import { apiVersionOf } from "../../runtime/meta/resource.js";
import { folderOf, groupBy, groupName, type GroupVersion } from "../model.js";
import type { GroupAccessors } from "../names/groups.js";
import type { ModuleClasses } from "../names/module.js";
import { inheritedNames, NameScope, reservedWords } from "../names/scope.js";
import { camelCase, pascalCase } from "../names/words.js";
import { type ImportExtension, quote, specifier } from "./text.js";

/** A folder of the output, as the top-level files see it. */
export interface Part extends GroupVersion, GroupAccessors, ModuleClasses {}

const clientField = ({ alias, version }: Part): string => alias + pascalCase(version);

/** The source of the top-level `index.ts`. */
export function emitClientset(parts: readonly Part[], extension: ImportExtension): string {
  const classes = new NameScope();
  const fields = new NameScope(inheritedNames);
  const entries = parts.map((part) => {
    const imports: string[] = [];
    const use = (name: string): string => {
      const local = classes.claim(name);
      imports.push(local === name ? name : `${name} as ${local}`);
      return local;
    };
    const client = use(part.client);
    const informers = part.informers && use(part.informers);
    const path = quote(specifier("", `${folderOf(part)}/index`, extension));
    const statement = `import { ${imports.join(", ")} } from ${path};`;
    return { ...part, client, informers, statement, field: fields.claim(clientField(part)) };
  });

  const watchable = groupBy(
    entries.filter(({ informers }) => informers),
    ({ group }) => group,
  );
  const informerFields = [...watchable].map(([group, versions]) => {
    const scope = new NameScope(inheritedNames);
    const keyed = versions.map(({ version, informers }) => [
      scope.claim(camelCase(version)),
      informers,
    ]);
    const type = `{ ${keyed.map(([key, type]) => `readonly ${key}: ${type}`).join("; ")} }`;
    const value = `{ ${keyed.map(([key, type]) => `${key}: new ${type}(this.cache)`).join(", ")} }`;
    return `/** The informers of the \`${groupName(group)}\` group, by version. */
readonly ${versions[0]!.factoryField}: ${type} = ${value};`;
  });
  const clientFields = entries.map(
    (entry) => `/** The clients of \`${apiVersionOf(entry)}\`. */
readonly ${entry.field}: ${entry.client};`,
  );

  return `import { type Connection, InformerFactory } from "kubeloom";
${entries.map(({ statement }) => statement).join("\n")}

/** A typed client for each group and version, all on one connection. */
export class Clientset {
${clientFields.join("\n")}

constructor(connection: Connection) {
${entries.map(({ field, client }) => `this.${field} = new ${client}(connection);`).join("\n")}
}
}

/** Typed informers and listers. All who ask for the same resource share one watch. */
export class SharedInformerFactory extends InformerFactory {
${informerFields.join("\n")}
}
`;
}

/** The source of the top-level `fake.ts`. */
export function emitFake(parts: readonly Part[], extension: ImportExtension): string {
  const scope = new NameScope(reservedWords);
  const names = parts.map((part) => scope.claim(clientField(part)));
  const imports = parts.map((part, index) => {
    const path = specifier("", `${folderOf(part)}/schemas`, extension);
    return `import * as ${names[index]} from ${quote(path)};`;
  });
  return `import type { Schemas } from "kubeloom";
import { type FakeOptions, FakeServer, type Seed } from "kubeloom/testing";
${imports.join("\n")}
import { Clientset } from ${quote(specifier("", "index", extension))};

/** What a \`FakeServer\` needs to serve these groups. */
export const schemas: Schemas = {
resources: [${names.map((name) => `...${name}.schemas.resources`).join(", ")}],
definitions: { ${names.map((name) => `...${name}.schemas.definitions`).join(", ")} },
};

/** An object that a \`FakeClientset\` can start with. */
export type FakeObject = Seed<${names.map((name) => `${name}.Kinds`).join(" | ")}>;

/** A clientset on an in-memory server of its own. */
export class FakeClientset extends Clientset {
/** Records requests, injects faults and opens further connections. */
readonly server: FakeServer;

constructor(objects: readonly FakeObject[] = [], options?: FakeOptions) {
const server = new FakeServer({ ...options, schemas: [schemas], objects });
super(server.connect());
this.server = server;
}
}
`;
}
