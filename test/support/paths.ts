import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** The checkout's top folder. */
export const root = fileURLToPath(new URL("../..", import.meta.url));

/** A new folder inside the checkout, where `kubeloom` resolves by name, and its removal. */
export function scratchFolder() {
  mkdirSync(join(root, ".scratch"), { recursive: true });
  const path = mkdtempSync(join(root, ".scratch", "test-"));
  return { path, remove: () => rmSync(path, { recursive: true, force: true }) };
}
