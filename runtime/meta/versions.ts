/**
 * Whether one resourceVersion of a resource is later than another. They are decimal numbers on
 * every conformant server; for any others the answer is false.
 */
export function isNewerVersion(version: string, than: string): boolean {
  if (!/^\d+$/.test(version) || !/^\d+$/.test(than)) return false;
  return version.length === than.length ? version > than : version.length > than.length;
}
