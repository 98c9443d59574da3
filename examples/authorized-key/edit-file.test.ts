import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { editFile } from "./edit-file.js";

let folder, path;
beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), "authorized-key-"));
  path = join(folder, "authorized_keys");
});
afterEach(() => fs.rmSync(folder, { recursive: true }));

const append = (content) => Buffer.concat([content, Buffer.from("new\n")]);
const read = (file) => fs.readFileSync(file, "utf8");

test("a new file is private, and none is made for nothing", async () => {
  expect(await editFile(path, (content) => content)).toBe(false);
  expect(fs.readdirSync(folder)).toEqual([]);
  expect(await editFile(path, append)).toBe(true);
  expect(fs.statSync(path).mode & 0o777).toBe(0o600);
});

test("keeps the mode, and a reader of the old file sees all of it", async () => {
  fs.writeFileSync(path, "old\n");
  fs.chmodSync(path, 0o664);
  const reader = fs.openSync(path);
  await editFile(path, append);
  expect([read(reader), read(path)]).toEqual(["old\n", "old\nnew\n"]);
  fs.closeSync(reader);
  expect(fs.statSync(path).mode & 0o777).toBe(0o664);
});

test.runIf(process.geteuid() === 0)(
  "root keeps the owner, and gives a new file to the folder's",
  async () => {
    fs.chownSync(folder, 1234, 1235);
    await editFile(path, append);
    expect(fs.statSync(path)).toMatchObject({ uid: 1234, gid: 1235 });
    fs.chownSync(path, 2000, 2001);
    await editFile(path, append);
    expect(fs.statSync(path)).toMatchObject({ uid: 2000, gid: 2001 });
  },
);

test("follows no link, whether to a file, to nothing or to a folder", async () => {
  const target = join(folder, "target");
  fs.symlinkSync(target, path);
  await expect(editFile(path, append)).rejects.toThrow("symbolic link");
  fs.writeFileSync(target, "old\n", { flag: "wx" });
  await expect(editFile(path, append)).rejects.toThrow("symbolic link");
  fs.symlinkSync(folder, join(folder, "link"));
  await expect(editFile(join(folder, "link/target"), append)).rejects.toThrow("symbolic link");
  expect(read(target)).toBe("old\n");
});

test("refuses a pipe rather than wait on it, and a huge file rather than read it", async () => {
  execFileSync("mkfifo", [path]);
  await expect(editFile(path, append)).rejects.toThrow("not a regular file");
  const huge = join(folder, "huge");
  fs.writeFileSync(huge, "");
  fs.truncateSync(huge, 2 ** 27);
  await expect(editFile(huge, append)).rejects.toThrow("larger than 64 MiB");
});

test("gives way to someone who writes meanwhile, and leaves nothing behind", async () => {
  fs.writeFileSync(path, "old\n");
  const editing = editFile(path, (content) => {
    fs.appendFileSync(path, "theirs\n");
    return append(content);
  });
  await expect(editing).rejects.toThrow("changed by someone else");
  expect(read(path)).toBe("old\ntheirs\n");
  expect(fs.readdirSync(folder)).toEqual(["authorized_keys"]);
});
