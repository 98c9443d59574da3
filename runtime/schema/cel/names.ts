const RESERVED = new Set(
  `true false null in as break const continue else for function if import let loop package namespace
  return var void while`.split(/\s+/),
);

const ESCAPES: Readonly<Record<string, string>> = {
  __: "__underscores__",
  ".": "__dot__",
  "-": "__dash__",
  "/": "__slash__",
};

/** A field's name as a rule spells it, or nothing if no rule can name it. */
export function escapeName(name: string): string | undefined {
  if (!/^[A-Za-z_./-][\w./-]*$/.test(name)) return undefined;
  return RESERVED.has(name) ? `__${name}__` : name.replace(/__|[./-]/g, (text) => ESCAPES[text]!);
}

/** The name of the field that a rule spells so. A reserved word may stand unescaped. */
export function unescapeName(spelling: string): string {
  if (!spelling.includes("__")) return spelling;
  return spelling.replace(
    /__([^_]+)__/g,
    (escape, word: string) =>
      Object.keys(ESCAPES).find((text) => ESCAPES[text] === escape) ??
      (RESERVED.has(word) ? word : escape),
  );
}
