import { compareText } from "../util/text.js";

/**
 * Whether one resourceVersion of a resource is later than another. They are decimal numbers on
 * every conformant server; for any others the answer is false.
 */
export function isNewerVersion(version: string, than: string): boolean {
  if (!/^\d+$/.test(version) || !/^\d+$/.test(than)) return false;
  return version.length === than.length ? version > than : version.length > than.length;
}

/** Orders API versions: stable ones, then betas, then alphas, each with the newest first, and then the rest. */
export function byVersionPriority(a: string, b: string): number {
  const rank = (version: string): number => {
    const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
    const maturity = stage === undefined ? 3 : stage === "beta" ? 2 : 1;
    return major === undefined ? 0 : maturity * 1e12 + Number(major) * 1e6 + Number(minor);
  };
  return rank(b) - rank(a) || compareText(a, b);
}
