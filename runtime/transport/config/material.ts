import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { messageOf } from "../../util/errors.js";
import type { Material } from "./profile.js";

/** The text of a certificate, key or token. A file caught in mid-rotation gives `previous` again. */
export async function readMaterial(
  material: Material | undefined,
  previous?: string,
): Promise<string | undefined> {
  if (!material || "text" in material) return material?.text;
  const { file, fallback } = material;
  try {
    const text = await readFile(file, "utf8");
    if (text.trim() === "") throw new Error("the file is empty");
    return text;
  } catch (error) {
    const substitute = previous ?? fallback;
    if (substitute !== undefined) return substitute;
    if (looksLikeContent(file))
      throw new Error("The kubeconfig has a certificate, key or token where a file's path is due");
    throw new Error(`Cannot read credentials from ${file}: ${messageOf(error)}`, { cause: error });
  }
}

/** Whether a "path" is more likely YAML, JSON, PEM, a JWT or base64, which no error may quote. */
export function looksLikeContent(path: string): boolean {
  const marks = /[\n{]|: |-----BEGIN|\beyJ[\w-]+\.|[A-Za-z0-9+]{64}/;
  return (path.length > 255 || marks.test(path)) && !existsSync(path);
}
