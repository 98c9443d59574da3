import { unescape } from "node:querystring";
import { BAD_ESCAPE, splitUrl, type UrlParts } from "../../url.js";
import { Opaque } from "../values.js";
import type { Functions } from "./table.js";

type Url = Opaque<UrlParts>;

const isUrl = (text: string): boolean => splitUrl(text, "request") !== undefined;

/** Go's words for text that is no absolute URL. It has others for some rarer faults. */
export function describeBadUrl(text: string): string {
  return `parse ${JSON.stringify(text)}: ${text ? "invalid URI for request" : "empty url"}`;
}

function readUrl(text: string): Url {
  const parts = isUrl(text) && splitUrl(text, "reference");
  if (parts) return new Opaque("kubernetes.URL", { ...parts, host: unescape(parts.host) });
  throw new Error(`URL parse error during conversion from string: ${describeBadUrl(text)}`);
}

/** A path that is properly escaped stays as it is. Any other is escaped afresh. */
function escapedPath({ content: { path } }: Url): string {
  if (/^[-\w.~!$&'()*+,;=:@[\]%/]*$/.test(path)) return path;
  const escape = (run: string): string =>
    Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&");
  return unescape(path).replace(/[^-\w.~$&+,/:;=@]+/g, escape);
}

function queryOf({ content }: Url): Map<string, string[]> {
  const pairs = content.query
    .split("&")
    .filter((pair) => !pair.includes(";") && !BAD_ESCAPE.test(pair));
  const query = new URLSearchParams(`?${pairs.join("&")}`);
  return new Map([...new Set(query.keys())].map((key) => [key, query.getAll(key)]));
}

/** Kubernetes' functions on URLs. */
export const urlFunctions: Functions = {
  "url(string): kubernetes.URL": readUrl,
  "isURL(string): bool": isUrl,
  "kubernetes.URL.getScheme(): string": ({ content }: Url) => content.scheme,
  "kubernetes.URL.getHost(): string": ({ content }: Url) => content.host,
  "kubernetes.URL.getHostname(): string": ({ content }: Url) =>
    content.host.replace(/:\d*$/, "").replace(/^\[(.*)\]$/, "$1"),
  "kubernetes.URL.getPort(): string": ({ content }: Url) => /:(\d*)$/.exec(content.host)?.[1] ?? "",
  "kubernetes.URL.getEscapedPath(): string": escapedPath,
  "kubernetes.URL.getQuery(): map(string, list(string))": queryOf,
};
