const quoted = String.raw`"(?:[^"\\]|\\[^])*"|'(?:[^']|'')*'`;
const tagsAndAnchors = String.raw`(?:[&!]\S*[ \t]+)*`;
const key = String.raw`(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\n]|'')*'|[^\s"'[{#|>](?:(?! #)[^\n])*?)[ \t]*:(?=\s|$)`;

/** What comes before a line's value: indentation and dashes, then perhaps a key. */
const lead = new RegExp(
  String.raw`( *(?:[-?:](?: +|(?=\r?\n)))*)(${key})?[ \t]*${tagsAndAnchors}`,
  "y",
);

/** One piece of a flow collection. A quote or a `#` within plain text means nothing. */
const flowToken = new RegExp(
  String.raw`${quoted}|#.*|[^\s,:[\]{}](?:(?!\s#|:\s)[^,[\]{}])*|[^]`,
  "y",
);

/**
 * Indents the continuation lines of quoted text and of `[...]` and `{...}`. kubectl takes them at
 * any indentation, and both people and Go's emitter write them so, but the YAML standard does not.
 * White space means nothing there, and every line keeps its number.
 */
export function indentContinuations(text: string): string {
  let result = "";
  /** The column of the key or dash that the next value belongs to. */
  let owner = -1;
  /** Lines indented beyond this column continue a block or plain scalar. */
  let scalarBeyond = Infinity;
  for (let at = 0; at < text.length;) {
    lead.lastIndex = at;
    const [prefix, dashes = "", name] = lead.exec(text)!;
    let end = at + prefix.length;
    let padding = "";
    const first = text[end] ?? "\n";
    const isBlank = prefix.trim() === "" && "\r\n".includes(first);
    if (!isBlank && prefix.search(/[^ ]|$/) <= scalarBeyond) {
      scalarBeyond = Infinity;
      if (name !== undefined) owner = dashes.length;
      else if (dashes.trim() !== "") owner = dashes.trimEnd().length - 1;
      if (`"'[{`.includes(first)) {
        end = endOfFlow(text, end);
        padding = " ".repeat(owner + 1);
      } else if (!"#&!\r\n".includes(first) && !text.startsWith("---", at)) scalarBeyond = owner;
    }
    const next = text.indexOf("\n", end) + 1 || text.length;
    result += text.slice(at, end).replaceAll("\n", `\n${padding}`) + text.slice(end, next);
    at = next;
  }
  return result;
}

function endOfFlow(text: string, start: number): number {
  flowToken.lastIndex = start;
  let depth = 0;
  do {
    const token = flowToken.exec(text)?.[0];
    if (token === undefined) return text.length;
    if (token === "[" || token === "{") depth++;
    else if (token === "]" || token === "}") depth--;
  } while (depth > 0);
  return flowToken.lastIndex;
}
