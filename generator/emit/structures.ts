import { createRequire } from "node:module";
import type * as TsMorph from "ts-morph";

// `import` would first scan the whole bundle for its exports.
const { Project, StructureKind } = createRequire(import.meta.url)("ts-morph") as typeof TsMorph;

export { StructureKind };

/** A top-level statement, as a structure or as text. */
export type Statement = string | TsMorph.StatementStructures;

const project = new Project({ useInMemoryFileSystem: true, skipLoadingLibFiles: true });

/** The source of a module, with a blank line between groups of statements. */
export function printModule(groups: readonly (readonly Statement[])[]): string {
  const statements = groups
    .filter((group) => group.length > 0)
    .flatMap((group) => [...group, (writer: TsMorph.CodeBlockWriter) => void writer.blankLine()]);
  const file = project.createSourceFile("module.ts", { statements }, { overwrite: true });
  const text = file.getFullText();
  file.forget();
  return text;
}
