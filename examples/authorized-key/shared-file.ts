// Every call here is synchronous, so that as little time as possible passes between a check and a rename.
import { createHash, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname } from "node:path";

const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = fs.constants;

/** Room for 100,000 of the usual RSA keys. */
const MAX_BYTES = 64 * 2 ** 20;

/** How long someone who opened the file before it was replaced can still append to it. */
const LINGER_MS = 60_000;

/** A version of the file that has been replaced, and is held open. */
interface Replaced {
  readonly fd: number;
  readonly until: number;
  /** The length and digest of what has been carried over. */
  size: number;
  digest: string;
}

/**
 * A file that is replaced atomically while others append to it with no lock. Their writes can land
 * in a version that has just been replaced, so those are kept open, and what they gain is carried over.
 */
export class SharedFile {
  readonly path: string;
  #replaced: Replaced[] = [];
  /** The version that the last edit read, unless that edit replaced it. */
  #checked: string | undefined;

  constructor(path: string) {
    this.path = path;
  }

  /** Whether it is due for another `edit`, mostly because someone else has written. */
  get isStale(): boolean {
    try {
      if (versionOf(inspect(this.path)) !== this.#checked) return true;
      return this.#replaced.some(
        ({ fd, size, until }) => fs.fstatSync(fd).size !== size || until < performance.now(),
      );
    } catch {
      // The edit will meet the same fault, and report it.
      return true;
    }
  }

  /**
   * Replaces the file with `edit` of its content, atomically and durably, and says whether that was
   * a change. A missing file reads as empty. After a failure the old file is as it was.
   */
  edit(edit: (content: Buffer) => Buffer): boolean {
    const { path } = this;
    this.#checked = undefined;
    inspect(dirname(path));
    const stats = inspect(path);
    if (stats && !stats.isFile()) throw new Error(`${path} is not a regular file`);
    // The flags hold even if a link or a pipe has taken the file's place since it was inspected.
    let fd = stats && fs.openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    try {
      const before = this.#read(fd);
      const late = this.#replaced.map((old) => this.#gainOf(old));
      const after = edit(Buffer.concat([before, ...late.map(({ bytes }) => bytes)]));
      const changed = !after.equals(before);
      const carried = changed ? this.#replace(stats, fd, before, after) : undefined;

      for (const { settle } of late) settle();
      if (!carried) this.#checked = versionOf(stats);
      else if (fd !== undefined) {
        const until = performance.now() + LINGER_MS;
        this.#replaced.push({ fd, until, size: carried.length, digest: digestOf(carried) });
        fd = undefined;
      }
      if (changed)
        using(fs.openSync(dirname(path), O_RDONLY | O_DIRECTORY | O_NOFOLLOW), fs.fsyncSync);
      return changed;
    } finally {
      if (fd !== undefined) fs.closeSync(fd);
    }
  }

  /** Lets go of the versions that were replaced. */
  close(): void {
    for (const { fd } of this.#replaced.splice(0)) fs.closeSync(fd);
  }

  #read(fd: number | undefined): Buffer {
    if (fd === undefined) return Buffer.alloc(0);
    const { size } = fs.fstatSync(fd);
    if (size > MAX_BYTES) throw new Error(`${this.path} is larger than ${MAX_BYTES / 2 ** 20} MiB`);
    const content = Buffer.alloc(size);
    return content.subarray(0, fs.readSync(fd, content, 0, size, 0));
  }

  /** What was appended to an old version, and what to call once that is safe in the file. */
  #gainOf(old: Replaced): { bytes: Buffer; settle(): void } {
    const { size } = fs.fstatSync(old.fd);
    const content = size !== old.size && size <= MAX_BYTES ? this.#read(old.fd) : undefined;
    // The end of a version that was rewritten could be a key without its restrictions.
    const appended = content && digestOf(content.subarray(0, old.size)) === old.digest;
    return {
      bytes: appended ? content.subarray(old.size) : Buffer.alloc(0),
      settle: () => {
        if (content) Object.assign(old, { size: content.length, digest: digestOf(content) });
        if (size <= MAX_BYTES && old.until > performance.now()) return;
        this.#replaced = this.#replaced.filter((each) => each !== old);
        fs.closeSync(old.fd);
      },
    };
  }

  /** Puts `after` in the file's place, with whatever was appended since `before`. Gives all that it read. */
  #replace(
    stats: fs.Stats | undefined,
    fd: number | undefined,
    before: Buffer,
    after: Buffer,
  ): Buffer {
    const { path } = this;
    const { mode, uid, gid } = stats ?? newOwnership(fs.statSync(dirname(path)));
    const temporary = `${path}.${randomUUID()}.tmp`;
    try {
      return using(fs.openSync(temporary, "wx", 0o600), (next) => {
        fs.writeFileSync(next, after);
        // In this order, because only its owner may change a file's mode.
        fs.fchmodSync(next, mode & 0o7777);
        fs.fchownSync(next, uid, gid);
        fs.fsyncSync(next);

        // Giving way to every append would let a busy writer hold up a revocation for good.
        const now = this.#read(fd);
        fs.writeFileSync(next, now.subarray(before.length));
        if (
          !now.subarray(0, before.length).equals(before) ||
          identityOf(inspect(path)) !== identityOf(stats)
        )
          throw new Error(`${path} was changed by someone else while it was being edited`);
        // Unlike a rename, a link fails if someone has just created the file.
        (stats ? fs.renameSync : fs.linkSync)(temporary, path);
        fs.fsyncSync(next);
        return now;
      });
    } finally {
      fs.rmSync(temporary, { force: true });
    }
  }
}

function using<T>(fd: number, use: (fd: number) => T): T {
  try {
    return use(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** Describes the entry itself, or gives undefined when there is none. Refuses a symbolic link. */
function inspect(path: string): fs.Stats | undefined {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isSymbolicLink()) throw new Error(`${path} is a symbolic link, which is not followed`);
  return stats;
}

/** sshd reads the file as the user who logs in, so root gives a new one to the folder's owner. */
function newOwnership({ uid, gid }: fs.Stats): Pick<fs.Stats, "mode" | "uid" | "gid"> {
  return process.geteuid?.() === 0 ? { mode: 0o600, uid, gid } : { mode: 0o600, uid: -1, gid: -1 };
}

const digestOf = (bytes: Buffer): string => createHash("sha256").update(bytes).digest("hex");

const identityOf = (stats: fs.Stats | undefined): string =>
  `${stats?.ino} ${stats?.mode} ${stats?.uid} ${stats?.gid}`;

const versionOf = (stats: fs.Stats | undefined): string =>
  `${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`;
