import { readFile } from "node:fs/promises";
import { messageOf } from "../../util/errors.js";
import type { Material } from "./profile.js";

/** The text of a certificate, key or token. A file caught in mid-rotation gives `previous` again. */
export async function readMaterial(
  material: Material | undefined,
  previous?: string,
): Promise<string | undefined> {
  if (!material || "text" in material) return material?.text;
  try {
    const text = await readFile(material.file, "utf8");
    if (text.trim() === "") throw new Error("the file is empty");
    return text;
  } catch (error) {
    if (previous !== undefined) return previous;
    throw new Error(`Cannot read credentials from ${material.file}: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
