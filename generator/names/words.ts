const capitalize = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

/** Any text's letters and digits in PascalCase. It may be empty or start with a digit. */
export function pascalCase(text: string): string {
  // Keeps `v1-1` and `v11` apart.
  const words = text.replace(/(?<=\d)[^A-Za-z\d]+(?=\d)/g, "\0").split(/[^A-Za-z\d\0]+/);
  return words.map(capitalize).join("").replaceAll("\0", "_");
}

/** The same in camelCase, where a leading acronym is one word: `httpRoute`, `ipv6Pool`. */
export function camelCase(text: string): string {
  return pascalCase(text).replace(/^[A-Z]+(?=[A-Z][a-z]{2})|^[A-Z]+/, (start) =>
    start.toLowerCase(),
  );
}

/** A word that may start with a digit, as an identifier. */
export function identifier(word: string): string {
  return /^[A-Za-z_]/.test(word) ? word : `_${word}`;
}

/** A plural in the letter case of its kind, as far as the two share words: `networkPolicies`. */
export function pluralInCaseOf(kind: string, plural: string): string {
  if (plural.includes("-")) return camelCase(plural);
  let result = "";
  for (const word of camelCase(kind).split(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})/)) {
    const rest = plural.slice(result.length);
    // A plural changes the end of its last word: `Policy`, `policies`; `Index`, `indices`.
    const stem = word.slice(0, Math.max(3, word.length - 2));
    if (rest.startsWith(word.toLowerCase())) result += result ? word : word.toLowerCase();
    else if (result && rest.startsWith(stem.toLowerCase())) return result + capitalize(rest);
  }
  return result + plural.slice(result.length);
}

/** What one item of a list or map of this name is called. */
export function singular(word: string): string {
  if (/(ss|us|is|ias|Series|Tls|Dns|Cors|Aws|Kubernetes)$|^.{0,2}$/.test(word)) return word;
  if (/[^aeiou]ies$/.test(word) && !word.endsWith("ookies")) return `${word.slice(0, -3)}y`;
  return word.replace(/(?<=ss|tus|lias|x|tch|sh)es$|s$/, "");
}
