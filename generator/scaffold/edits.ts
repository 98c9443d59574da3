import { ts } from "ts-morph";
import { InputError } from "../../runtime/manifests/index.js";
import { propertyName } from "../emit/text.js";
import { NameScope } from "../names/scope.js";
import { displayPath } from "../sources/inputs.js";

const lineEndOf = (text: string): string => (text.includes("\r\n") ? "\r\n" : "\n");

/** A module with one more re-export at its end, where no syntax can be in the way. */
export function withExport(text: string, name: string, alias: string, from: string): string {
  const free = new NameScope(text.match(/[\w$]+/g) ?? []).claim(alias);
  const end = lineEndOf(text);
  const before = text.replace(/(?<=^|\n)export \{\};?\s*$/, "").replace(/[^\n]$/, `$&${end}`);
  return `${before}export { ${name} as ${free} } from "${from}";${end}`;
}

type Find = (source: ts.SourceFile) => ts.Node | undefined;

/** The object that a module exports by default, also through a call such as `defineConfig`. */
export const exportedObject: Find = ({ statements }) => {
  const exported = statements.find(ts.isExportAssignment)?.expression;
  return exported && ts.isCallExpression(exported) ? exported.arguments[0] : exported;
};

/** The last argument of a module's only call of some method. */
export const lastArgumentOf =
  (method: string): Find =>
  (source) => {
    const calls: ts.CallExpression[] = [];
    (function visit(node: ts.Node): void {
      if (ts.isCallExpression(node) && node.expression.getLastToken()?.getText() === method)
        calls.push(node);
      node.forEachChild(visit);
    })(source);
    return calls.length === 1 ? calls[0]!.arguments.at(-1) : undefined;
  };

/**
 * A module with more properties, given as code, in one of its object literals. Throws `InputError`,
 * saying what to add, unless it is plain that the object lacks them.
 */
export function withProperties(
  { file, text, find }: { file: string; text: string; find: Find },
  added: Readonly<Record<string, string>>,
): string {
  const lines = Object.entries(added).map(([key, code]) => `${propertyName(key)}: ${code},`);
  const object = find(ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true));
  const properties = object && ts.isObjectLiteralExpression(object) ? object.properties : [];
  const isInTheWay = ({ name }: ts.ObjectLiteralElementLike): boolean =>
    !name || !("text" in name) || Object.hasOwn(added, name.text);
  const [first] = properties;
  if (!first || properties.some(isInTheWay)) {
    throw new InputError(
      `${displayPath(file)} cannot be extended safely; make it include \`${lines.join(" ")}\` and run this again`,
    );
  }
  // Before the first property's comments, which belong to it.
  const indent = /[ \t]*$/.exec(text.slice(0, first.getStart()))![0];
  const inserted = lines.map((line) => lineEndOf(text) + indent + line).join("");
  return text.slice(0, first.pos) + inserted + text.slice(first.pos);
}
