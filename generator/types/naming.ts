import { groupBy } from "../model.js";
import { NameScope } from "../names/scope.js";
import { identifier, pascalCase, singular } from "../names/words.js";
import { type Shape, visitReferences } from "./shape.js";

/** A name under which a module exports a shape. */
export interface NamedShape {
  readonly name: string;
  readonly shape: Shape;
  /** The kind or definition within which it has this name. */
  readonly owner: Shape;
  /** What the fields that have it are called, as `wordFor` gives it. */
  readonly word: string;
  /** How many fields have this name and shape. */
  readonly uses: number;
}

/** A shape below an owner, at the shallowest place where a field of one name has it. */
interface Occurrence {
  readonly shape: Shape;
  /** The field names that lead to it, in PascalCase. */
  readonly path: readonly string[];
  name?: string;
  uses: number;
}

/** Words that say too little without the one before them. */
const vague = new Set(["Spec", "Status", "Metadata", "Item", "Value"]);

/**
 * Names the shapes of one module, in reading order. A nested shape is called after its owner and
 * the shortest end of its path that is free: `CertificateSpec`, `CertificateIssuerRef`. Shallow
 * fields choose first and each owner names all of its shapes, shared or not, so a name stays when
 * other kinds or deeper fields come and go.
 */
export function nameShapes(owners: readonly Shape[]): NamedShape[] {
  const scope = new NameScope();
  const wanted = ({ owner }: Shape): string => identifier(pascalCase(owner!.name));
  // Kinds come before definitions, and a kind that is an identifier before one that becomes it.
  const claim = (shape: Shape): number =>
    shape.owner!.isKind ? (wanted(shape) === shape.owner!.name ? 0 : 1) : 2;
  const trees = owners
    .toSorted((a, b) => claim(a) - claim(b))
    .map((shape) => ({ shape, name: scope.claim(wanted(shape)), levels: levelsBelow(shape) }));

  const depth = Math.max(...trees.map(({ levels }) => levels.length));
  for (let level = 0; level < depth; level++) {
    for (const { name, levels } of trees) nameLevel(name, levels[level] ?? [], scope);
  }
  return trees.flatMap(({ shape, name, levels }) => [
    { name, shape, owner: shape, word: "", uses: 1 },
    ...levels
      .flat()
      .map((each) => ({ ...each, name: each.name!, owner: shape, word: each.path.at(-1)! })),
  ]);
}

/** What a field's value is called or, if it is `contained` in a list or map, one of its items. */
export function wordFor(field: string, contained: boolean): string {
  const word = pascalCase(field) || "Field";
  return contained ? singular(word) : word;
}

function levelsBelow(owner: Shape): Occurrence[][] {
  const levels: Occurrence[][] = [];
  const seen = new Map<string, Occurrence>();
  const entered = new Set<Shape>();
  for (let level: Occurrence[] = [{ shape: owner, path: [], uses: 1 }]; level.length > 0;) {
    const next: Occurrence[] = [];
    for (const { shape: parent, path } of level) {
      if (entered.has(parent)) continue;
      entered.add(parent);
      const rest = parent.rest ? [{ name: "value", type: parent.rest }] : [];
      for (const { name, type } of [...parent.members, ...rest]) {
        visitReferences(type, ({ shape }, contained) => {
          if (!shape || shape.owner) return;
          const word = wordFor(name, contained);
          const key = `${shape.id} ${word}`;
          const earlier = seen.get(key);
          if (earlier) return void earlier.uses++;
          const occurrence = { shape, path: [...path, word], uses: 1 };
          seen.set(key, occurrence);
          next.push(occurrence);
        });
      }
    }
    levels.push((level = next));
  }
  return levels;
}

/** Where two occurrences at one depth want the same name, both take more of their paths. */
function nameLevel(owner: string, occurrences: readonly Occurrence[], scope: NameScope): void {
  let open = occurrences;
  for (let length = 1; open.length > 0; length++) {
    const candidates = groupBy(open, ({ path }) => owner + path.slice(-length).join(""));
    for (const [name, rivals] of candidates) {
      for (const occurrence of rivals) {
        const { path } = occurrence;
        const isGood =
          rivals.length === 1 && !scope.has(name) && !(length === 1 && vague.has(path.at(-1)!));
        if (isGood || length >= path.length) occurrence.name = scope.claim(name);
      }
    }
    open = open.filter(({ name }) => name === undefined);
  }
}
