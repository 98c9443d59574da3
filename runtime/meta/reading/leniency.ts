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
  String.raw`${quoted}|#.*|(?:[^\s,:[\]{}]|(?<=[\s,[{]):(?=[#-]))(?:(?!\s#|:\s)[^,[\]{}])*|[^]`,
  "y",
);

/**
 * Rewrites what kubectl takes in quoted text, `[...]` and `{...}` but the parser does not: lines at
 * any indentation, as Go's emitter also writes them, `\'`, a lone dash, a tab, and a comment with
 * no space before it. Every line keeps its number.
 */
export function toStandardYaml(text: string): string {
  let result = "";
  /** The column of the key or dash that the next value belongs to. */
  let owner = -1;
  /** Lines indented beyond this column continue a block or plain scalar. */
  let scalarBeyond = Infinity;
  for (let at = 0; at < text.length;) {
    lead.lastIndex = at;
    const [prefix, dashes = "", name] = lead.exec(text)!;
    let end = at + prefix.length;
    let value = "";
    const first = text[end] ?? "\n";
    const isBlank = prefix.trim() === "" && "\r\n".includes(first);
    if (!isBlank && prefix.search(/[^ ]|$/) <= scalarBeyond) {
      scalarBeyond = Infinity;
      if (name !== undefined) owner = dashes.length;
      else if (dashes.trim() !== "") owner = dashes.trimEnd().length - 1;
      if (`"'[{`.includes(first)) {
        const read = readFlow(text, end);
        value = read.flow.replaceAll("\n", `\n${" ".repeat(owner + 1)}`);
        end = read.end;
      } else if (!"#&!\r\n".includes(first) && !text.startsWith("---", at)) scalarBeyond = owner;
    }
    const next = text.indexOf("\n", end) + 1 || text.length;
    result += prefix + value + text.slice(end, next);
    at = next;
  }
  return result;
}

/** The quoted text or the `[...]` or `{...}` that starts at an offset, in standard form, and its end. */
function readFlow(text: string, start: number): { flow: string; end: number } {
  let flow = "";
  let end = (flowToken.lastIndex = start);
  let depth = 0;
  do {
    const token = flowToken.exec(text)?.[0];
    if (token === undefined) break;
    if (token === "[" || token === "{") depth++;
    else if (token === "]" || token === "}") depth--;
    flow += standardToken(token);
    end += token.length;
  } while (depth > 0);
  return { flow: text[end] === "#" ? `${flow} ` : flow, end };
}

function standardToken(token: string): string {
  if (token[0] === '"') return token.replace(/\\[^]/g, (pair) => (pair === "\\'" ? "'" : pair));
  if (token[0] === "#") return ` ${token}`;
  return token === "-" ? '"-"' : token === "\t" ? " " : token;
}
