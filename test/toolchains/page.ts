// docs/toolchains.md is both what is run and where the results stand.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { format, resolveConfig } from "prettier";
import { root } from "../support/paths.js";

const path = join(root, "docs/toolchains.md");
const TABLE = /^\| Toolchain .*\n\|[- |]+\n((?:\|.*\n)*)/m;
const read = (): string => readFileSync(path, "utf8");

/** The commands in a section's shell block, and its JSON blocks by the file named before each. */
export function recipeOf(section: string) {
  const text = read()
    .split(/^##+ /m)
    .find((part) => part.startsWith(`${section}\n`));
  const commands = text && /^```sh\n(.*?)\n```/ms.exec(text)?.[1].split("\n");
  if (!commands) throw new Error(`docs/toolchains.md has no section "${section}" with commands`);
  const settings = [...text.matchAll(/`([\w.]+)`:\n\n```json\n(.*?)```/gs)];
  return { commands, settings: settings.map(([, file, json]) => [file, JSON.parse(json)]) };
}

/** A row of the table, as `tableRows` gives it. */
export function rowOf(name: string, section: string, result: string): string {
  const anchor = section.toLowerCase().replaceAll(",", "").replaceAll(" ", "-");
  return `| [${name}](#${anchor}) | ${result} |`;
}

/** The table's rows, without their padding. */
export function tableRows(): string[] {
  return TABLE.exec(read())[1].replace(/ +/g, " ").split("\n").filter(Boolean);
}

export async function writeTable(rows: readonly string[]): Promise<void> {
  const table = ["| Toolchain | Smoke test |", "| --- | --- |", ...rows, ""].join("\n");
  const text = read().replace(TABLE, () => table);
  writeFileSync(path, await format(text, { ...(await resolveConfig(path)), filepath: path }));
}
