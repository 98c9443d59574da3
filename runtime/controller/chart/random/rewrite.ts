import { createHash } from "node:crypto";
import { RANDOM } from "./functions.js";
import { DOT, ENTER, enterLoop, FRAME, frameFor, LEAVE_FILE, RELAYED } from "./helpers.js";

const COMMENT = /(?:-\s)?\/\*/y;
/** The end of an action, a quoted text, a variable, field, word or number, or else one sign. */
const TOKEN =
  /(?:\s-)?\}\}|"(?:[^"\\]+|\\.)*"?|'(?:[^'\\]+|\\.)*'?|`[^`]*`?|[$.\w\x80-\uffff]+|:=|[^]/y;
/** The rest of a block that holds only space and comments. */
const EMPTY_BODY = /(?:\s|\{\{(?:-\s)?\/\*(?:(?!\*\/)[^])*\*\/(?:\s-)?\}\})*\{\{-?\s*end\b/y;
const BEFORE_COMMAND = new Set(["", "(", "|", ":=", "=", "if", "with", "range"]);

/** What the sites in a template's text begin with. */
export const sourceOf = (text: string): string =>
  createHash("sha256").update(text).digest("hex").slice(0, 12);

/**
 * A Go template that prints the same as `text`, but calls the helpers in place of the random
 * functions. It has the same lines. A text that does not parse gives one that does not either.
 */
export function rewrite(text: string, sort: "file" | "text"): string {
  const source = sourceOf(text);
  /** For each open block, whether `.` within it is still the template's own. */
  const blocks = [true];
  let [result, at] = [`{{${ENTER[sort]}}}`, 0];
  for (let open; (open = text.indexOf("{{", at)) >= 0;) {
    COMMENT.lastIndex = open + 2;
    if (COMMENT.test(text)) {
      const end = text.indexOf("*/", COMMENT.lastIndex);
      if (end < 0) break;
      result += text.slice(at, (at = end));
      continue;
    }
    const start = open + (/^-\s/.test(text.slice(open + 2, open + 4)) ? 4 : 2);
    const tokens: string[] = [];
    TOKEN.lastIndex = start;
    let token;
    while ((token = TOKEN.exec(text)?.[0]) && !/^(\s-)?\}\}$/.test(token)) tokens.push(token);
    if (!token) break;
    result += text.slice(at, start) + rewriteAction(tokens, blocks, `${source}:${open}`);
    at = EMPTY_BODY.lastIndex = TOKEN.lastIndex;
    // An empty definition must stay so, or it would replace another of its name.
    if (/^\s*(define|block)\b/.test(tokens.join("")) && !EMPTY_BODY.test(text))
      result += `}}{{${ENTER.define}`;
    result += token;
  }
  return result + text.slice(at) + (sort === "file" ? LEAVE_FILE : "");
}

function rewriteAction(tokens: readonly string[], blocks: boolean[], site: string): string {
  const words = tokens.filter((token) => token.trim() !== "");
  const isElse = words[0] === "else";
  if (isElse || words[0] === "end") blocks.pop();
  const [keyword, second, third] = words.slice(isElse ? 1 : 0);
  const hasOwnDot = blocks.at(-1) ?? true;
  const parts = rewriteCalls(tokens, hasOwnDot, site);

  if (keyword === "with" || keyword === "range") blocks.push(false);
  else if (keyword === "define" || keyword === "block") blocks.push(true);
  else if (keyword === "if" || isElse) blocks.push(hasOwnDot);

  if (keyword === "template" || keyword === "block") {
    const dot = parts.splice(tokens.indexOf(second!) + 1).join("");
    parts.push(` (${frameFor(`"${site}"`)} ${third ? `(${dot})` : "nil"})`);
  }
  // This goes within the action's own braces, whose dashes trim the text that follows.
  if (keyword === "range") parts.push(`}}{{${enterLoop(third === "," ? second! : '""')}`);
  return parts.join("");
}

/** One part for each token. `f a` becomes `list FRAME SITE a | include "f"`, which also takes a piped argument. */
function rewriteCalls(tokens: readonly string[], hasOwnDot: boolean, site: string): string[] {
  /** For each open parenthesis, what goes at the end of its current command. */
  const endings = [""];
  let previous = "";
  const parts = tokens.map((token, index) => {
    const before = previous;
    if (token.trim() !== "") previous = token;
    if (token === "(") endings.push("");
    if (token === ")") return (endings.pop() ?? "") + token;
    if (token === "|") return endings.splice(-1, 1, "").join("") + token;
    if (/^\.(?!\d)/.test(token) && hasOwnDot && tokens[index - 1] !== ")")
      return token === "." ? DOT : DOT + token;

    const name = token.split(".", 1)[0]!;
    if (!Object.hasOwn(RANDOM, name) && !RELAYED.includes(name)) return token;
    const head = `list ${FRAME} "${site}.${index}"`;
    const givesText = name === "include" || name === "tpl";
    const ending = ` | include "kubeloom.${name}"${givesText ? "" : ` | get ${FRAME}.state`}`;
    if (RANDOM[name]?.[1] === 0 || !BEFORE_COMMAND.has(before))
      return `(${head}${ending})${token.slice(name.length)}`;
    endings.splice(-1, 1, ending);
    return head;
  });
  return [...parts, endings.join("")];
}
