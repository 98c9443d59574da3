import { type Authority, createAuthority, type KeyPair } from "../../serving/authority.js";

export type { KeyPair };

/** A throwaway authority for tests. Its key never leaves memory. */
export interface CertificateAuthority extends Authority {
  /** A serving certificate for host names and IP addresses; by default, loopback's. */
  issueServer(hosts?: readonly string[]): Promise<KeyPair>;
}

const LOOPBACK = ["localhost", "127.0.0.1", "::1"];

// Fixed dates, because the test's clock may be faked while the apiserver's is not.
const VALIDITY = { notBefore: new Date("2000-01-01"), notAfter: new Date("2100-01-01") };

/** Makes a new certificate authority. The certificate library loads on the first call. */
export async function createCertificateAuthority(
  name: string = "kubeloom-test-ca",
): Promise<CertificateAuthority> {
  const authority = await createAuthority(name, VALIDITY);
  return { ...authority, issueServer: (hosts = LOOPBACK) => authority.issueServer(hosts) };
}
