import { basename } from "node:path";
import { ts } from "ts-morph";
import { apiVersionOf } from "../../runtime/meta/resource.js";
import { declaresKind, isTypeDeclaration, notesOf } from "../markers/notes.js";
import { markerNames } from "../markers/vocabulary.js";
import type { KindName } from "./names.js";

/** The module that declares a kind at one version. */
export interface KindModule {
  readonly file: string;
  readonly text: string;
  /** How its copy imports what it imports by a relative path. */
  readonly locate: (specifier: string) => string;
}

/** Matches some markers in a doc comment, in any spelling. `value` is what follows the name. */
function markerPattern(names: readonly string[], value: string): RegExp {
  const spellings = [...markerNames].flatMap(([word, name]) => (names.includes(name) ? word : []));
  return new RegExp(String.raw`(?<=[\s*])([@+](?:\w+:)*(?:${spellings.join("|")}))\b${value}`, "g");
}

const VERSION = markerPattern(["version"], String.raw`[\s=]+["'\x60]?[\w-]+["'\x60]?`);
/** What is true of one version only, up to the next tag. */
const LIFECYCLE = markerPattern(
  ["storageversion", "served", "unservedversion", "deprecatedversion", "deprecated"],
  String.raw`[^]*?(?=(?<=\s)[@+][A-Za-z]|\*/)`,
);

/** A copy of a kind's module that declares another version, which is neither stored nor deprecated. */
export function asNextVersion(module: KindModule, stored: KindName, version: string): string {
  const { file, text, locate } = module;
  const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
  const edits: [start: number, end: number, text: string][] = [];
  const replace = (node: ts.Node, by: string): void =>
    void edits.push([node.getStart(), node.end, by]);

  function visit(node: ts.Node): void {
    const markers = isTypeDeclaration(node) ? notesOf(node).markers : [];
    if (isTypeDeclaration(node) && markers.some(declaresKind)) {
      const name = node.name.text;
      if (!declares(node, markers.findLast((each) => each.name === "kind")?.text, stored.kind)) {
        // Another kind gets no new version. If this one uses it, it goes on using the same.
        const isUsed = new RegExp(`\\b${name}\\b`).test(
          text.slice(0, node.pos) + text.slice(node.end),
        );
        const from = JSON.stringify(locate(basename(file)));
        edits.push([node.pos, node.end, isUsed ? `\nimport type { ${name} } from ${from};\n` : ""]);
        return;
      }
      const comments = text
        .slice(node.pos, node.getStart())
        .replace(VERSION, `$1 ${version}`)
        .replace(LIFECYCLE, "")
        .replace(/^([ \t]*)\* \*\//gm, "$1*/");
      edits.push([node.pos, node.getStart(), comments]);
    } else if (ts.isStringLiteralLike(node)) {
      const { parent } = node;
      const isImport =
        ts.isImportDeclaration(parent) ||
        ts.isExportDeclaration(parent) ||
        ts.isImportTypeNode(parent.parent);
      if (isImport && node.text.startsWith(".")) replace(node, JSON.stringify(locate(node.text)));
      else if (node.text === apiVersionOf(stored) && isKindsOwn(parent.parent))
        replace(node, JSON.stringify(apiVersionOf({ ...stored, version })));
    }
    node.forEachChild(visit);
  }
  visit(source);
  return edits.reduceRight(
    (all, [start, end, by]) => all.slice(0, start) + by + all.slice(end),
    text,
  );
}

/** A kind is named by its marker, else by its `kind` field, else by its type. */
function declares(
  node: ts.Node & { name: ts.Identifier },
  marked: string | undefined,
  kind: string,
): boolean {
  const members: readonly ts.TypeElement[] = ts.isInterfaceDeclaration(node) ? node.members : [];
  const field = members
    .filter(ts.isPropertySignature)
    .find(({ name }) => name.getText() === "kind");
  const literal =
    field?.type && ts.isLiteralTypeNode(field.type) ? field.type.getText() : undefined;
  return (marked || literal || node.name.text).replace(/["'`]/g, "") === kind;
}

/** Whether a member belongs to a kind itself. In a reference to another object, a version means that object's. */
function isKindsOwn(member: ts.Node): boolean {
  const owner = ts.findAncestor(member, isTypeDeclaration);
  const isDirect = member.parent === owner || member.parent.parent === owner;
  return isDirect && notesOf(owner!).markers.some(declaresKind);
}
