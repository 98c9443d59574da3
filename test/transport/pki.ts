import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A certificate signed by `parent`, or by itself. `chain` adds the intermediates above it. */
export async function certify(name, { parent, isCa = false, hosts, until = "2100-01-01" } = {}) {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const { keyCertSign, digitalSignature } = x509.KeyUsageFlags;
  const names = hosts?.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }));
  const certificate = await x509.X509CertificateGenerator.create({
    notBefore: new Date("2000-01-01"),
    notAfter: new Date(until),
    subject: `CN=${name}`,
    issuer: `CN=${parent?.name ?? name}`,
    publicKey: keys.publicKey,
    signingKey: (parent?.keys ?? keys).privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(isCa, undefined, true),
      new x509.KeyUsagesExtension(isCa ? keyCertSign : digitalSignature, true),
      ...(names ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  const cert = `${certificate.toString("pem")}\n`;
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  return { name, keys, cert, key, chain: parent ? cert + parent.chain : "" };
}
