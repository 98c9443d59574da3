import { randomUUID } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { lstat, open, rename, rm, type FileHandle } from "node:fs/promises";
import { dirname } from "node:path";

const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = constants;

/** Room for 100,000 of the usual RSA keys. */
const MAX_BYTES = 64 * 2 ** 20;

type Ownership = Pick<Stats, "mode" | "uid" | "gid">;

async function using<T>(
  opening: Promise<FileHandle>,
  use: (file: FileHandle) => Promise<T>,
): Promise<T> {
  const file = await opening;
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}

/** Describes the entry itself, or gives undefined when there is none. Refuses a symbolic link. */
async function inspect(path: string): Promise<Stats | undefined> {
  const stats = await lstat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") return undefined;
    throw error;
  });
  if (stats?.isSymbolicLink()) throw new Error(`${path} is a symbolic link, which is not followed`);
  return stats;
}

function read(path: string, stats: Stats): Promise<Buffer> {
  if (!stats.isFile()) throw new Error(`${path} is not a regular file`);
  if (stats.size > MAX_BYTES) throw new Error(`${path} is larger than ${MAX_BYTES / 2 ** 20} MiB`);
  // The flags hold even if a link or a pipe has taken the file's place since it was inspected.
  return using(open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK), (file) => file.readFile());
}

function create(path: string, content: Buffer, { mode, uid, gid }: Ownership): Promise<void> {
  return using(open(path, "wx", 0o600), async (file) => {
    await file.writeFile(content);
    // In this order, because only its owner may change a file's mode.
    await file.chmod(mode & 0o7777);
    await file.chown(uid, gid);
    await file.sync();
  });
}

/** sshd reads the file as the user who logs in, so root gives a new one to the folder's owner. */
function newOwnership({ uid, gid }: Stats): Ownership {
  return process.geteuid?.() === 0 ? { mode: 0o600, uid, gid } : { mode: 0o600, uid: -1, gid: -1 };
}

const versionOf = (stats: Stats | undefined): string =>
  `${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`;

/** A value that changes whenever the file does, or comes or goes. */
export function fileVersion(path: string): Promise<string> {
  return lstat(path).then(versionOf, () => versionOf(undefined));
}

/**
 * Replaces a file with `edit` of its content, atomically and durably, and says whether that was a
 * change. A missing file reads as empty. After a failure the old file is as it was.
 */
export async function editFile(path: string, edit: (content: Buffer) => Buffer): Promise<boolean> {
  await inspect(dirname(path));
  return using(open(dirname(path), O_RDONLY | O_DIRECTORY | O_NOFOLLOW), async (folder) => {
    const stats = await inspect(path);
    const before = stats ? await read(path, stats) : Buffer.alloc(0);
    const after = edit(before);
    if (after.equals(before)) return false;

    const temporary = `${path}.${randomUUID()}.tmp`;
    try {
      await create(temporary, after, stats ?? newOwnership(await folder.stat()));
      if ((await fileVersion(path)) !== versionOf(stats)) {
        throw new Error(`${path} was changed by someone else while it was being edited`);
      }
      await rename(temporary, path);
    } catch (error) {
      await rm(temporary, { force: true });
      throw error;
    }
    await folder.sync();
    return true;
  });
}
