import { createPrivateKey, X509Certificate } from "node:crypto";

/**
 * Of the random texts of a rendering, the certificates and their keys, if the `earlier` ones will
 * not do: one is for new names, or past half of its life. They sign each other, so all go together.
 */
export function certificatesToRenew(
  texts: readonly string[],
  earlier: readonly string[],
): Set<string> {
  const certificates = texts.flatMap(certificateIn);
  const usable = new Set(earlier.flatMap(certificateIn).filter(isYoung).map(namesOf));
  if (certificates.every((each) => usable.has(namesOf(each)))) return new Set();
  const isTheirKey = (text: string): boolean => {
    try {
      const key = createPrivateKey(text);
      return certificates.some((each) => each.checkPrivateKey(key));
    } catch {
      return false;
    }
  };
  return new Set(texts.filter((text) => certificateIn(text).length > 0 || isTheirKey(text)));
}

function certificateIn(text: string): X509Certificate[] {
  try {
    return text.includes("-----BEGIN CERTIFICATE") ? [new X509Certificate(text)] : [];
  } catch {
    return [];
  }
}

const namesOf = ({ subject, subjectAltName }: X509Certificate): string =>
  `${subject} ${subjectAltName}`;

const isYoung = ({ validFrom, validTo }: X509Certificate): boolean =>
  Date.now() < (Date.parse(validFrom) + Date.parse(validTo)) / 2;
