import { ts } from "ts-morph";
import {
  type Marker,
  markerInPlainComment,
  type Notes,
  parseComment,
  refuseMarker,
} from "./comment.js";
import { placeOf, refuse } from "./errors.js";
import { isKindMarker } from "./vocabulary.js";

/** A declaration that names a type. */
export type TypeDeclaration =
  ts.InterfaceDeclaration | ts.TypeAliasDeclaration | ts.EnumDeclaration;

/** Whether a node declares an interface, an alias or an enum. */
export function isTypeDeclaration(node: ts.Node): node is TypeDeclaration {
  return (
    ts.isInterfaceDeclaration(node) || ts.isTypeAliasDeclaration(node) || ts.isEnumDeclaration(node)
  );
}

/** Notes with more laid over them. Where markers conflict, the later one counts. */
export function mergeNotes(under: Notes | undefined, over: Notes | undefined): Notes {
  return {
    description: over?.description ?? under?.description,
    markers: [...new Set([...(under?.markers ?? []), ...(over?.markers ?? [])])],
  };
}

/** Whether a marker makes its type a kind, as the `@version 1.2` or `@group Models` of API docs does not. */
export function declaresKind({ name, text }: Marker): boolean {
  if (name === "version") return /^v\d+((alpha|beta)\d+)?$/.test(text);
  if (name === "group") return text.includes(".");
  return name !== "categories" && isKindMarker(name);
}

const read = new WeakMap<ts.Node, Notes>();

/** What the doc comments directly above a declaration or a member say. */
export function notesOf(node: ts.Node): Notes {
  let notes = read.get(node);
  if (!notes) {
    const comments = docCommentsOf(node).map((range) => parse(node, range));
    read.set(node, (notes = comments.reduce(mergeNotes, { markers: [] })));
  }
  return notes;
}

/** Refuses misspelt markers, and markers that stand where they would silently do nothing. */
export function checkComments(source: ts.SourceFile): void {
  const seen = new Set<number>();

  function checkStrays(node: ts.Node, position: number): void {
    for (const range of commentsAt(source.text, position)) {
      if (seen.has(range.pos)) continue;
      seen.add(range.pos);
      const comment = source.text.slice(range.pos, range.end);
      if (comment.startsWith("/**")) {
        const stray = parse(node, range).markers.find(hasEffect);
        if (stray)
          refuseMarker(stray, "marks nothing here; put it directly above a field or a type");
      } else {
        const head = markerInPlainComment(comment);
        if (head === undefined) continue;
        refuse(
          placeOf(node, range.pos),
          `@${head} is only read in a doc comment; write /** ... */`,
        );
      }
    }
  }

  function visit(node: ts.Node): void {
    const isMember = ts.isPropertySignature(node) || ts.isIndexSignatureDeclaration(node);
    if (isMember || isTypeDeclaration(node)) {
      for (const { pos } of docCommentsOf(node)) seen.add(pos);
      const misplaced = notesOf(node).markers.find(declaresKind);
      if (misplaced && isMember) {
        refuseMarker(misplaced, "describes a kind; move it to the comment of the kind's interface");
      }
    }
    checkStrays(node, node.pos);
    node.forEachChild(visit);
    if (ts.isInterfaceDeclaration(node) || ts.isTypeLiteralNode(node)) {
      checkStrays(node, node.members.end);
    }
  }

  for (const statement of statementsOf(source)) {
    if (isTypeDeclaration(statement)) visit(statement);
    else if (ts.isImportDeclaration(statement) || ts.isClassDeclaration(statement)) {
      // Such comments may hold any tag, but not those that were meant for a kind.
      const comments = docCommentsOf(statement).map((range) => parse(statement, range, false));
      const stray = comments.flatMap(({ markers }) => markers).find(declaresKind);
      if (stray) refuseMarker(stray, "marks nothing here; put it directly above an interface");
    }
  }
}

/** A file's statements, with those of its namespaces. */
export function statementsOf(scope: ts.Node): ts.Node[] {
  if (ts.isModuleDeclaration(scope)) return scope.body ? statementsOf(scope.body) : [];
  const hasStatements = ts.isSourceFile(scope) || ts.isModuleBlock(scope);
  return hasStatements ? scope.statements.flatMap(statementsOf) : [scope];
}

function hasEffect(marker: Marker): boolean {
  if (isKindMarker(marker.name)) return declaresKind(marker);
  return !["deprecated", "description", "example", "title"].includes(marker.name);
}

function parse(node: ts.Node, { pos, end }: ts.CommentRange, strict = true): Notes {
  const { text, fileName } = node.getSourceFile();
  // The tags of an installed package are not the user's to correct.
  const isOwn = !fileName.includes("/node_modules/");
  return parseComment(text.slice(pos, end), placeOf(node, pos), strict && isOwn);
}

function commentsAt(text: string, position: number): ts.CommentRange[] {
  const sameLine = position === 0 ? [] : (ts.getTrailingCommentRanges(text, position) ?? []);
  return [...sameLine, ...(ts.getLeadingCommentRanges(text, position) ?? [])];
}

/** The last doc comment before a node, with those that touch it. One that ends another field's line is not the node's. */
function docCommentsOf(node: ts.Node): ts.CommentRange[] {
  const { text } = node.getSourceFile();
  const found: ts.CommentRange[] = [];
  for (const range of commentsAt(text, node.pos).reverse()) {
    if (!text.startsWith("/**", range.pos) || range.end - range.pos < 5) continue;
    const follows = node.pos > 0 && text[node.pos - 1] !== "{";
    const endsLine = text.slice(range.end, node.getStart()).includes("\n");
    if (follows && endsLine && !text.slice(node.pos, range.pos).includes("\n")) break;
    if (found[0] && /\n\s*\n/.test(text.slice(range.end, found[0].pos))) break;
    found.unshift(range);
  }
  return found;
}
