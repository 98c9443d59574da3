import { X509Certificate } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { delimiter, join } from "node:path";
import tls, { type ConnectionOptions, type PeerCertificate, type SecureContext } from "node:tls";
import type { TlsMaterial } from "../config/credentials.js";

/** Where Linux distributions and the BSDs keep their roots, in one file or as a folder of them. */
const ROOT_FILES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/pki/tls/cacert.pem",
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const ROOT_FOLDERS = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/** Loading the system's roots takes tens of milliseconds, so the latest contexts are kept. */
const contexts = new Map<string, Promise<SecureContext>>();
const KEPT_CONTEXTS = 16;

const MAX_NAMESAKES = 8;

/** Who is at the other end of a TLS connection. */
export interface Peer {
  /** The host name or address that its certificate must have. */
  readonly name: string;
  readonly insecure: boolean | undefined;
  /** A proxy may be signed by the server's authority, or by one that the system trusts. */
  readonly isProxy?: boolean;
}

/** The options of `tls.connect` that accept the certificates which Go accepts. */
export async function tlsOptions(material: TlsMaterial, peer: Peer): Promise<ConnectionOptions> {
  return {
    secureContext: await contextFor(material, peer),
    host: peer.name,
    // TLS has no way to ask for an address.
    ...(isIP(peer.name) === 0 && { servername: peer.name }),
    checkServerIdentity: (_host, certificate) => nameMismatch(certificate, peer),
    // Given outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot switch it off.
    rejectUnauthorized: !peer.insecure,
  };
}

/** The error for a certificate that is not the peer's, unless any will do. */
export function nameMismatch(certificate: PeerCertificate, peer: Peer): Error | undefined {
  if (peer.insecure) return undefined;
  // Node would fall back on the common name, which no authority's name constraints cover.
  const subject = { ...certificate.subject, CN: "" };
  return tls.checkServerIdentity(peer.name, { ...certificate, subject });
}

/**
 * Copies of the material that each keep one of the authorities which share a name.
 * A bundle has such namesakes while it is rotated. Go tries each, but OpenSSL only the first,
 * unless the certificates carry key identifiers.
 */
export function withoutNamesakes(material: TlsMaterial): TlsMaterial[] {
  const byName = new Map<string, string[]>();
  for (const pem of certificatesIn(material.ca ?? "")) {
    const name = subjectOf(pem);
    byName.set(name, [...(byName.get(name) ?? []), pem].slice(0, MAX_NAMESAKES));
  }
  const groups = [...byName.values()];
  const most = groups.reduce((count, { length }) => Math.max(count, length), 0);
  return Array.from({ length: most > 1 ? most : 0 }, (_, turn) => ({
    ...material,
    ca: groups.map((group) => group[turn % group.length]).join("\n"),
  }));
}

function subjectOf(pem: string): string {
  try {
    return new X509Certificate(pem).subject;
  } catch {
    return pem;
  }
}

function contextFor(material: TlsMaterial, { insecure, isProxy }: Peer): Promise<SecureContext> {
  const needsSystem = !insecure && (material.ca === undefined || isProxy === true);
  const { SSL_CERT_FILE, SSL_CERT_DIR } = process.env;
  const key = JSON.stringify([material, needsSystem, SSL_CERT_FILE, SSL_CERT_DIR]);
  const context = contexts.get(key) ?? contextOf(material, needsSystem);
  const [oldest = key] = contexts.set(key, context).keys();
  if (contexts.size > KEPT_CONTEXTS) contexts.delete(oldest);
  return context;
}

async function contextOf(
  { ca, cert, key }: TlsMaterial,
  needsSystem: boolean,
): Promise<SecureContext> {
  const given = certificatesIn(ca ?? "");
  if (ca !== undefined && given.length === 0)
    throw new Error("the certificate authority holds no PEM certificate");
  return tls.createSecureContext({
    ca: needsSystem ? [...given, ...(await systemRoots())] : given,
    // Without it, OpenSSL trusts a chain only if it ends in a self-signed certificate.
    allowPartialTrustChain: true,
    ...(cert !== undefined && { cert, key }),
  });
}

/** One by one, because OpenSSL stops reading a bundle at a damaged entry. */
function certificatesIn(text: string): string[] {
  return text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

/** The operating system's roots, which Node does not read by itself, and Node's own. */
async function systemRoots(): Promise<string[]> {
  const { SSL_CERT_FILE: file, SSL_CERT_DIR: folders, NODE_EXTRA_CA_CERTS: extra } = process.env;
  const inFolders = await Promise.all(
    (folders ? folders.split(delimiter) : ROOT_FOLDERS).map(async (folder) =>
      (await readdir(folder).catch(() => [])).map((name) => join(folder, name)),
    ),
  );
  const texts: string[] = [...tls.rootCertificates];
  for (const path of [...(file ? [file] : ROOT_FILES), ...inFolders.flat(), extra])
    if (path) texts.push(await readFile(path, "utf8").catch(() => ""));
  // The stores of macOS and Windows are no files. Node reads them from 22.15 on.
  const { getCACertificates } = tls as { getCACertificates?: (store: string) => string[] };
  if (process.platform !== "linux") texts.push(...(getCACertificates?.("system") ?? []));
  const all = texts.flatMap(certificatesIn);
  return [...new Map(all.map((pem) => [pem.replace(/\s/g, ""), pem])).values()];
}
