/** What every object inherits, so that a field of the name is never simply absent. */
export const inheritedNames: readonly string[] = [
  "constructor",
  "hasOwnProperty",
  "isPrototypeOf",
  "propertyIsEnumerable",
  "toLocaleString",
  "toString",
  "valueOf",
];

/**
 * What a module may not even export under an alias. These are keywords only in strict mode, so
 * esbuild's CommonJS output, which tsx runs, takes them for variables and is then a syntax error.
 */
export const strictKeywords: readonly string[] =
  "implements interface let package private protected public static yield".split(" ");

/** The variables that Node and Jest put around a module that was compiled to CommonJS. */
const commonJsVariables = ["exports", "jest", "module", "require"];

/** What a module may not declare, as a value or as a type. */
export const reservedWords: readonly string[] = [
  ...`any arguments as await bigint boolean break case catch class const continue debugger default
  delete do else enum eval export extends false finally for function globalThis if import in
  instanceof never new null number object return string super switch symbol this throw true try
  typeof undefined unknown var void while with`.split(/\s+/),
  ...strictKeywords,
  ...commonJsVariables,
];

/** The names in use in one module or class. */
export class NameScope {
  readonly #taken: Set<string>;

  constructor(taken: Iterable<string> = []) {
    this.#taken = new Set(taken);
  }

  has(name: string): boolean {
    return this.#taken.has(name);
  }

  /** Takes the name or, if it is in use, the first free one of `name_`, `name_2` and so on. */
  claim(wanted: string): string {
    let name = wanted;
    for (let count = 1; this.#taken.has(name); count++)
      name = `${wanted}_${count > 1 ? count : ""}`;
    this.#taken.add(name);
    return name;
  }
}
