import { BlockList, isIP, isIPv6 } from "node:net";
import { unescape } from "node:querystring";

/** A host, without brackets, and a port. */
export interface Address {
  readonly host: string;
  readonly port: number;
}

const DEFAULT_PORTS: Readonly<Record<string, number>> = {
  "http:": 80,
  "https:": 443,
  "socks5:": 1080,
  "socks5h:": 1080,
};

/** Where a URL points. */
export function addressOf(url: URL): Address {
  return {
    host: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port || DEFAULT_PORTS[url.protocol]),
  };
}

/** `host:port`. */
export function authorityOf({ host, port }: Address): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Whether a host is this machine. */
function isLoopback(host: string): boolean {
  return host === "localhost" || host === "::1" || (isIP(host) === 4 && host.startsWith("127."));
}

/** Whether what is sent to a URL leaves this machine unencrypted. */
export function isExposed(url: URL): boolean {
  return url.protocol !== "https:" && !isLoopback(addressOf(url).host);
}

/** The login within a URL, if it has one, as a header for basic authentication. */
export function loginHeader(name: string, { username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  return { [name]: basicAuthorization(unescape(username), unescape(password)) };
}

/** The value of an `authorization` header for a name and a password. */
export function basicAuthorization(name: string, password: string): string {
  return `Basic ${Buffer.from(`${name}:${password}`).toString("base64")}`;
}

/** The proxy for a server: the kubeconfig's, else what `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` say. */
export function proxyFor(
  server: URL,
  configured: string | undefined,
  environment: NodeJS.ProcessEnv,
): URL | undefined {
  const variable = (name: string): string =>
    environment[name] || environment[name.toLowerCase()] || "";
  const target = addressOf(server);
  const exempt =
    isLoopback(target.host) ||
    variable("NO_PROXY")
      .split(",")
      .some((rule) => exempts(rule.trim().toLowerCase(), target));
  const text =
    configured ||
    (exempt ? "" : variable(server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY"));
  if (!text) return undefined;
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  // The text is left out of the message because it may hold a password.
  if (!url || !(url.protocol in DEFAULT_PORTS))
    throw new Error("The proxy's URL must be a valid http, https or socks5 one");
  return url;
}

function exempts(rule: string, target: Address): boolean {
  const { host } = target;
  if (rule === "*" || rule === host || rule === authorityOf(target)) return true;
  const [, network = "", bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  if (isIP(host) !== 0) {
    const family = isIPv6(host) ? "ipv6" : "ipv4";
    if (isIP(network) !== isIP(host) || Number(bits) > (isIPv6(host) ? 128 : 32)) return false;
    const subnet = new BlockList();
    subnet.addSubnet(network, Number(bits), family);
    return subnet.check(host, family);
  }
  const suffix = rule.replace(/^\*?\.?/, ".");
  return rule !== "" && (host.endsWith(suffix) || authorityOf(target).endsWith(suffix));
}
