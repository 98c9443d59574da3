import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { afterAll } from "vitest";

/** The flags of the project that most tests start from. */
export const order = { group: "shop.example.com", version: "v1", kind: "Order" };

/** A folder outside the checkout, which goes when the file's tests have run. */
export function temporaryFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "kubeloom-scaffold-")));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The bytes of every file below a folder, and its folders, by path. */
export function contentsOf(folder: string): Record<string, string> {
  const paths = globSync("**", {
    cwd: folder,
    dot: true,
    onlyFiles: false,
    ignore: "node_modules",
  });
  return Object.fromEntries(
    paths.map((path) => [
      path,
      path.endsWith("/") ? "" : readFileSync(join(folder, path), "latin1"),
    ]),
  );
}

/** Edits a file as its user would. */
export function edit(folder: string, file: string, change: (text: string) => string): void {
  const path = join(folder, file);
  const [before, after] = ((text) => [text, change(text)])(readFileSync(path, "utf8"));
  if (after === before) throw new Error(`The edit changed nothing in ${file}`);
  writeFileSync(path, after);
}
