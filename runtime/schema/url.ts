import { isIPv6 } from "node:net";

/** The parts of a URL, still escaped. An opaque one, such as `mailto:a`, has no path. */
export type UrlParts = Record<"scheme" | "user" | "host" | "path" | "query" | "fragment", string>;

/** A percent sign that starts no escape. */
export const BAD_ESCAPE = /%(?![\da-f]{2})/i;

const USER = /^[-\w.:~!$&'()*+,;=%@]*$/;
const HOST = /^([-\w.~!$&'()*+,;=:[\]<>"\P{ASCII}]|%(25|[89a-fA-F][\da-fA-F]))*$/u;

function isHost(host: string): boolean {
  const [, literal] = /^\[([^%]*)(?:%25.+)?\](?::\d*)?$/.exec(host) ?? [];
  if (host.startsWith("[")) return literal !== undefined && isIPv6(literal);
  return HOST.test(host) && /^[^:]*$|:\d*$/.test(host);
}

/**
 * Splits an absolute URL or path as Go does, which unlike a browser corrects nothing. In the target
 * of a `request`, `#` starts no fragment, and there is no host without a scheme.
 */
export function splitUrl(text: string, as: "request" | "reference"): UrlParts | undefined {
  const [main = "", ...hashes] = as === "request" ? [text] : text.split("#");
  const [, scheme = "", rest = "", query = ""] =
    /^(?:([a-z][-+.a-z\d]*):)?([^?]*)\??(.*)$/is.exec(main) ?? [];
  const parts = {
    scheme: scheme.toLowerCase(),
    user: "",
    host: "",
    path: "",
    query,
    fragment: hashes.join("#"),
  };
  if (/[^ -~\P{ASCII}]/u.test(main) || BAD_ESCAPE.test(parts.fragment)) return undefined;
  if (main === "*") return { ...parts, path: main };
  if (!rest.startsWith("/")) return scheme ? parts : undefined;

  const mayHaveHost = scheme || (as === "reference" && !rest.startsWith("///"));
  const [, user = "", given = "", path = rest] =
    (mayHaveHost && /^\/\/(?:([^/]*)@)?([^/]*)(.*)$/s.exec(rest)) || [];
  // Go drops what comes before an address in brackets.
  const host = given.slice(Math.max(given.lastIndexOf("["), 0));
  const isValid = USER.test(user) && isHost(host) && !BAD_ESCAPE.test(`${user} ${path}`);
  return isValid ? { ...parts, user, host, path } : undefined;
}
