import { limits } from "../meta/reading/limits.js";
import { readYaml } from "../meta/reading/yaml.js";
import { fieldPath } from "../util/json.js";
import { decodeJson } from "../meta/decode.js";
import { stringifyJson } from "../meta/encode.js";

const LOOKS_LIKE_JSON = /^\s*\{\s*"/;
const SURROGATE_ESCAPE = /\\ud[89a-f]/i;
/** Any escape. It captures half a surrogate pair that stands alone. */
const ESCAPE = /\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)/gis;
const NOT_IN_YAML = /[^\t\n\r -~\u0085\u00a0-\ufffd]/;
const JSON_ONLY_ESCAPE = /(?<!\\)(?:\\\\)*\\(?:\/|u[dD][89a-fA-F])/;
const UNICODE_BREAK = /[\u0085\u2028\u2029]/;
const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}[\],]/g;

/** The value of a request's body, or nothing if the server could not read it. */
export function readBody(text: string | undefined, mediaType: string): unknown {
  if (!text) return undefined;
  try {
    return mediaType.endsWith("yaml") ? readAsYaml(text) : readAsJson(text);
  } catch {
    // A handler refuses it, once the checks that come before have passed.
    return undefined;
  }
}

function readAsJson(text: string): unknown {
  if (!SURROGATE_ESCAPE.test(text)) return decodeJson(text);
  return decodeJson(text.replace(ESCAPE, (escape, lone?: string) => (lone ? "\ufffd" : escape)));
}

/** Even JSON goes through the server's YAML 1.1 parser, which refuses or folds some of it. */
function readAsYaml(given: string): unknown {
  const isJson = LOOKS_LIKE_JSON.test(given);
  if (NOT_IN_YAML.test(given) || (isJson && JSON_ONLY_ESCAPE.test(given))) return undefined;
  const text = UNICODE_BREAK.test(given)
    ? given.replaceAll("\u0085", "\n").replace(/(?:(?<! ) +)?([\u2028\u2029]) */g, "$1")
    : given;
  try {
    if (isJson) return decodeJson(text);
  } catch {
    // Flow-style YAML starts like JSON.
  }
  return readYaml(text, { values: limits.aliasedValues })[0];
}

/** The paths of the fields that JSON `text` gives more than once. `body` is its value. */
export function repeatedFields(text: string, body: unknown): string[] {
  if (!LOOKS_LIKE_JSON.test(text) || stringifyJson(body) === text) return [];
  const repeated = new Set<string>();
  const open: { step: string | number; names: Set<string> }[] = [];
  for (const [token, quoted = "", colon] of text.matchAll(JSON_TOKEN)) {
    const inner = open.at(-1);
    if (token === "{" || token === "[")
      open.push({ step: token === "[" ? 0 : "", names: new Set() });
    else if (token === "}" || token === "]") open.pop();
    else if (token === "," && typeof inner?.step === "number") inner.step++;
    else if (colon && inner) {
      inner.step = quoted.slice(1, -1);
      if (inner.names.has(inner.step)) repeated.add(fieldPath(open.map(({ step }) => step)));
      inner.names.add(inner.step);
    }
  }
  return [...repeated];
}
