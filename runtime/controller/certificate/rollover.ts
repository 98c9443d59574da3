// What a certificate's Secret holds, and the one step that it should take next. Each certificate has
// an authority of its own, whose key is dropped once it has signed, so every renewal is a rollover.
import { createPrivateKey, randomUUID, X509Certificate } from "node:crypto";
import { createAuthority, type KeyPair } from "../../serving/authority.js";

/** The contents of the Secret. */
export interface Keyring {
  readonly serving?: KeyPair | undefined;
  /** Served once every caller has trusted it for a while. */
  readonly next?: KeyPair | undefined;
  /** What callers are to trust, in PEM. */
  readonly authorities: readonly string[];
}

/** What a step depends on, besides the Secret. */
export interface Situation {
  readonly hosts: readonly string[];
  readonly lifetimeMs: number;
  /** Whether the Secret and every bundle have agreed for the whole overlap. */
  readonly hasSettled: boolean;
  /** The last whole Secret that this replica saw. */
  readonly remembered: Keyring | undefined;
  /** What the callers trust now, in PEM. */
  readonly trusted: string;
}

/** A certificate is valid from before its making, for callers whose clocks are behind. */
const BACKDATE_MS = 3_600_000;

/** A bundle that someone else filled is taken over only up to this many authorities. */
const MAX_AUTHORITIES = 16;

const PEM = /-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----/g;

function attempt<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}

/** The readable certificates in some text, each once. */
function certificatesIn(text: string): string[] {
  const all = (text.match(PEM) ?? []).flatMap(
    (pem) => attempt(() => new X509Certificate(pem).toString()) ?? [],
  );
  return [...new Set(all)];
}

const signed = (authority: string, { cert }: KeyPair): boolean =>
  new X509Certificate(cert).verify(new X509Certificate(authority).publicKey);

const msLeft = ({ cert }: KeyPair): number =>
  Date.parse(new X509Certificate(cert).validTo) - Date.now();

const hostsOf = ({ cert }: KeyPair): string[] =>
  new X509Certificate(cert).subjectAltName?.match(/(?<=DNS:)[\w.-]+/g) ?? [];

/** Reads a Secret's `data`. A pair that is damaged, or whose authority is missing, is left out. */
export function keyringOf(data: Readonly<Record<string, string>> = {}): Keyring {
  const text = (key: string): string => Buffer.from(data[key] ?? "", "base64").toString();
  const authorities = certificatesIn(text("ca.crt"));
  const pairOf = (name: string): KeyPair | undefined => {
    const pair = { cert: text(`${name}.crt`), key: text(`${name}.key`) };
    const isWhole = attempt(
      () =>
        certificatesIn(pair.cert).join() === pair.cert &&
        new X509Certificate(pair.cert).checkPrivateKey(createPrivateKey(pair.key)) &&
        authorities.some((each) => signed(each, pair)),
    );
    return isWhole ? pair : undefined;
  };
  return { serving: pairOf("tls"), next: pairOf("next"), authorities };
}

/** A Secret's `data`. */
export function dataOf({ serving, next, authorities }: Keyring): Record<string, string> {
  const files = {
    "ca.crt": authorities.join(""),
    ...(serving && { "tls.crt": serving.cert, "tls.key": serving.key }),
    ...(next && { "next.crt": next.cert, "next.key": next.key }),
  };
  return Object.fromEntries(Object.entries(files).map(([name, text]) => [name, btoa(text)]));
}

/** A new certificate, and the new authority that signed it. */
export async function issue(
  hosts: readonly string[],
  lifetimeMs: number,
): Promise<{ pair: KeyPair; authority: string }> {
  const authority = await createAuthority(`kubeloom-${randomUUID()}`, {
    notBefore: new Date(Date.now() - BACKDATE_MS),
    notAfter: new Date(Date.now() + lifetimeMs),
  });
  const { cert, key } = await authority.issueServer(hosts);
  const plain = (pem: string): string => new X509Certificate(pem).toString();
  return { pair: { cert: plain(cert), key }, authority: plain(authority.cert) };
}

/** What the Secret should hold instead, and what to log of it. Nothing if it is as it should be. */
export async function nextStep(
  found: Keyring,
  { hosts, lifetimeMs, hasSettled, remembered, trusted }: Situation,
): Promise<{ keyring: Keyring; news: string } | undefined> {
  const fits = (pair: KeyPair | undefined): pair is KeyPair =>
    !!pair && msLeft(pair) > 0 && hosts.every((host) => hostsOf(pair).includes(host));
  const { serving, next, authorities } = found;
  // Replicas of another release may want other names, and would take turns at replacing it.
  const renew = (): ReturnType<typeof issue> =>
    issue([...new Set([...hosts, ...(serving ? hostsOf(serving) : [])])], lifetimeMs);
  // Other replicas may still serve what any of these signed.
  const withTrusted = (first: readonly string[]): string[] =>
    certificatesIn([...first, ...authorities, trusted].join("\n")).slice(0, MAX_AUTHORITIES);

  if (!fits(serving)) {
    if (!serving && remembered && fits(remembered.serving)) {
      const keyring = { ...remembered, authorities: withTrusted(remembered.authorities) };
      return { keyring, news: "Restored the certificate's Secret" };
    }
    if (!fits(next)) {
      const { pair, authority } = await renew();
      const keyring = { serving: pair, authorities: withTrusted([authority]) };
      return { keyring, news: "Issued a certificate" };
    }
  }
  if (fits(next)) {
    if (fits(serving) && !hasSettled) return undefined;
    return { keyring: { serving: next, authorities }, news: "Switched to the next certificate" };
  }
  if (!serving) return undefined;
  if (msLeft(serving) < lifetimeMs / 3) {
    const { pair, authority } = await renew();
    const keyring = { serving, next: pair, authorities: withTrusted([authority]) };
    return { keyring, news: "Issued the next certificate" };
  }
  if (!hasSettled || authorities.length === 1) return undefined;
  const needed = authorities.filter((each) => signed(each, serving)).slice(0, 1);
  return { keyring: { serving, authorities: needed }, news: "Retired the old authority" };
}
