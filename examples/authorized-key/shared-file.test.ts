import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { SharedFile } from "./shared-file.js";

let folder, path;
beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), "authorized-key-"));
  path = join(folder, "authorized_keys");
});
afterEach(() => fs.rmSync(folder, { recursive: true }));

function shared(at = path) {
  const file = new SharedFile(at);
  onTestFinished(() => file.close());
  return file;
}
const editFile = async (at, edit) => shared(at).edit(edit);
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

test("keeps what someone appends meanwhile", () => {
  fs.writeFileSync(path, "old\n");
  shared().edit((content) => (fs.appendFileSync(path, "theirs\n"), append(content)));
  expect(read(path)).toBe("old\nnew\ntheirs\n");
});

test.for([
  ["rewrites it", () => fs.writeFileSync(path, "theirs\n")],
  [
    "replaces it",
    () => (fs.writeFileSync(`${path}~`, "theirs\n"), fs.renameSync(`${path}~`, path)),
  ],
])("gives way to someone who %s meanwhile, and leaves nothing behind", async ([, write]) => {
  // Before the file exists, and after.
  for (const _ of [1, 2]) {
    await expect(editFile(path, (content) => (write(), append(content)))).rejects.toThrow(
      "changed by someone else",
    );
    expect(read(path)).toBe("theirs\n");
    expect(fs.readdirSync(folder)).toEqual(["authorized_keys"]);
    fs.writeFileSync(path, "old\n");
  }
});

test("carries over, once, what is appended to a version that was replaced, even after a failed edit", () => {
  const [file, theirs] = [shared(), fs.openSync(path, "a")];
  onTestFinished(() => fs.closeSync(theirs));
  const same = (content) => content;
  for (const edit of [append, append, same]) file.edit(edit);
  expect(file.isStale).toBe(false);
  fs.writeSync(theirs, "late\n");
  expect(file.isStale).toBe(true);
  expect(() => file.edit(() => JSON.parse(""))).toThrow(SyntaxError);
  expect([file.edit(same), file.edit(same), file.isStale]).toEqual([true, false, false]);
  expect(read(path)).toBe("new\nnew\nlate\n");
});

test("takes no fragment from an old version that was rewritten, and lets go of it after a minute", () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => vi.useRealTimers());
  fs.writeFileSync(path, "1234567");
  const [file, theirs] = [shared(), fs.openSync(path, "r+")];
  onTestFinished(() => fs.closeSync(theirs));
  file.edit(append);
  fs.writeSync(theirs, "no-pty key\n");
  expect(file.edit((content) => content)).toBe(false);
  vi.advanceTimersByTime(60_001);
  expect(file.isStale).toBe(true);
  file.edit((content) => content);
  expect(file.isStale).toBe(false);
});
