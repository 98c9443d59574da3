import { KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";

/** A certificate and its private key, in PEM. It spreads into the options of `node:tls`. */
export interface KeyPair {
  /** The certificate. */
  readonly cert: string;
  /** The private key. */
  readonly key: string;
}

/** Issues certificates. Its key never leaves memory. */
export interface Authority {
  /** The authority's own certificate, in PEM. */
  readonly cert: string;
  /** A serving certificate for host names and IP addresses. */
  issueServer(hosts: readonly string[]): Promise<KeyPair>;
  /** A client certificate, which an apiserver reads as that user in those groups. */
  issueClient(user: string, groups?: readonly string[]): Promise<KeyPair>;
}

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

function generateKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
}

/** Makes an authority, which is valid for as long as what it issues. The certificate library loads on the first call. */
export async function createAuthority(
  name: string,
  validity: { readonly notBefore: Date; readonly notAfter: Date },
): Promise<Authority> {
  await import("reflect-metadata");
  const x509 = await import("@peculiar/x509");
  type Extension = InstanceType<typeof x509.Extension>;

  // Given a bare string, the library would read a leading "#" as hex and unescape backslashes.
  const subjectOf = (user: string, groups: readonly string[] = []) =>
    new x509.Name([
      ...groups.map((group) => ({ O: [{ utf8String: group }] })),
      { CN: [{ utf8String: user }] },
    ]);

  const keys = await generateKeys();
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    ...validity,
    name: subjectOf(name),
    keys,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });

  async function issue(
    subject: ReturnType<typeof subjectOf>,
    extensions: Extension[],
  ): Promise<KeyPair> {
    const { publicKey, privateKey } = await generateKeys();
    const certificate = await x509.X509CertificateGenerator.create({
      ...validity,
      subject,
      issuer: root.subjectName,
      publicKey,
      signingKey: keys.privateKey,
      signingAlgorithm: ALGORITHM,
      extensions: [
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        ...extensions,
      ],
    });
    const key = KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" }).toString();
    return { cert: `${certificate.toString("pem")}\n`, key };
  }

  return {
    cert: `${root.toString("pem")}\n`,
    issueServer: (hosts) =>
      issue(subjectOf("server"), [
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectAlternativeNameExtension(
          hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value })),
        ),
      ]),
    issueClient: (user, groups) =>
      issue(subjectOf(user, groups), [
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth]),
      ]),
  };
}
