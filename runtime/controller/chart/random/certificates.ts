import { X509Certificate } from "node:crypto";

function certificateIn(text: string): X509Certificate | undefined {
  try {
    return new X509Certificate(text);
  } catch {
    return undefined;
  }
}

/** Whether a certificate is in the first half of its life. */
export function isYoung(text: string): boolean {
  const { validFrom = "", validTo = "" } = certificateIn(text) ?? {};
  return Date.now() < (Date.parse(validFrom) + Date.parse(validTo)) / 2;
}

/** Whether two certificates are for the same names. */
export function haveSameNames(one: string, other: string): boolean {
  const [a, b] = [certificateIn(one), certificateIn(other)];
  return a?.subject === b?.subject && a?.subjectAltName === b?.subjectAltName;
}
