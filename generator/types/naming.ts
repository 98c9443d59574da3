import { groupBy } from "../model.js";
import { NameScope } from "../names/scope.js";
import { identifier, pascalCase, singular } from "../names/words.js";
import { type Struct, visitReferences } from "./type.js";

/** A name under which a module exports a struct. */
export interface NamedStruct {
  readonly name: string;
  readonly struct: Struct;
  /** The kind or definition within which it has this name. */
  readonly owner: Struct;
  /** What the fields that have it are called, as `wordFor` gives it. */
  readonly word: string;
  /** How many fields have this name and struct. */
  readonly uses: number;
}

/** A struct below an owner, at the shallowest place where a field of one name has it. */
interface Occurrence {
  readonly struct: Struct;
  /** The field names that lead to it, in PascalCase. */
  readonly path: readonly string[];
  name?: string;
  uses: number;
}

/** Words that say too little without the one before them. */
const vague = new Set(["Spec", "Status", "Metadata", "Item", "Value"]);

/**
 * Names the structs of one module, in reading order. A nested struct is called after its owner and
 * the shortest end of its path that is free: `CertificateSpec`, `CertificateIssuerRef`. Shallow
 * fields choose first and each owner names all of its structs, shared or not, so a name stays when
 * other kinds or deeper fields come and go.
 */
export function nameStructs(owners: readonly Struct[]): NamedStruct[] {
  const scope = new NameScope();
  const wanted = ({ owner }: Struct): string => identifier(pascalCase(owner!.name));
  // Kinds come before definitions, and a kind that is an identifier before one that becomes it.
  const claim = (struct: Struct): number =>
    struct.owner!.isKind ? (wanted(struct) === struct.owner!.name ? 0 : 1) : 2;
  const trees = owners
    .toSorted((a, b) => claim(a) - claim(b))
    .map((struct) => ({ struct, name: scope.claim(wanted(struct)), levels: levelsBelow(struct) }));

  const depth = Math.max(...trees.map(({ levels }) => levels.length));
  for (let level = 0; level < depth; level++) {
    for (const { name, levels } of trees) nameLevel(name, levels[level] ?? [], scope);
  }
  return trees.flatMap(({ struct, name, levels }) => [
    { name, struct, owner: struct, word: "", uses: 1 },
    ...levels
      .flat()
      .map((each) => ({ ...each, name: each.name!, owner: struct, word: each.path.at(-1)! })),
  ]);
}

/** What a field's value is called or, if it is `contained` in a list or map, one of its items. */
export function wordFor(field: string, contained: boolean): string {
  const word = pascalCase(field) || "Field";
  return contained ? singular(word) : word;
}

function levelsBelow(owner: Struct): Occurrence[][] {
  const levels: Occurrence[][] = [];
  const seen = new Map<string, Occurrence>();
  const entered = new Set<Struct>();
  for (let level: Occurrence[] = [{ struct: owner, path: [], uses: 1 }]; level.length > 0;) {
    const next: Occurrence[] = [];
    for (const { struct: parent, path } of level) {
      if (entered.has(parent)) continue;
      entered.add(parent);
      const rest = parent.rest ? [{ name: "value", type: parent.rest }] : [];
      for (const { name, type } of [...parent.members, ...rest]) {
        visitReferences(type, ({ struct }, contained) => {
          if (!struct || struct.owner) return;
          const word = wordFor(name, contained);
          const key = `${struct.id} ${word}`;
          const earlier = seen.get(key);
          if (earlier) return void earlier.uses++;
          const occurrence = { struct, path: [...path, word], uses: 1 };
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
