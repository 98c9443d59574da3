import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { vi } from "vitest";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { Sandbox } from "../../runtime/testing/envtest/sandbox.js";

const SSHD = "/usr/sbin/sshd";
const run = promisify(execFile);

/** Why there is no sshd on this machine, if there is none. */
export const noSshd: string | undefined = existsSync(SSHD)
  ? undefined
  : `There is no ${SSHD}. Install openssh-server.`;

/** An sshd on loopback that reads only a temporary `authorized_keys`, and one client's key pair. */
export interface Sshd {
  /** Where it looks for `authorized_keys`. */
  readonly folder: string;
  readonly publicKey: string;
  /** Whether the key pair gets in. Any failure other than a refusal throws. */
  login(): Promise<boolean>;
  stop(): Promise<void>;
}

/** Starts an sshd for the current user. Neither it nor its client reads anything in `~/.ssh`. */
export async function startSshd(): Promise<Sshd> {
  const sandbox = new Sandbox();
  const { folder } = sandbox;
  const [hostKey, userKey] = [join(folder, "host"), join(folder, "user")];
  const port = await freePort();
  const config = [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey "${hostKey}"`,
    `AuthorizedKeysFile "${folder}/authorized_keys"`,
    "AuthenticationMethods publickey",
    "ForceCommand true",
    "DisableForwarding yes",
    "PermitUserRC no",
    "PidFile none",
    // Strict modes refuse any file under a temporary directory that everyone may write to.
    "StrictModes no",
  ];
  const client = [
    "BatchMode=yes",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "StrictHostKeyChecking=accept-new",
    `UserKnownHostsFile="${folder}/known_hosts"`,
  ].flatMap((option) => ["-o", option]);

  async function login(): Promise<boolean> {
    const target = ["-p", `${port}`, "-l", userInfo().username, "127.0.0.1", "true"];
    try {
      await run("ssh", ["-F", "none", "-i", userKey, ...client, ...target]);
      return true;
    } catch (error) {
      if ((error as Error).message.includes("Permission denied (publickey)")) return false;
      throw error;
    }
  }

  try {
    for (const key of [hostKey, userKey]) {
      await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", key]);
    }
    // Run by root, Debian's sshd needs this empty folder, which its service would otherwise make.
    if (process.geteuid?.() === 0) mkdirSync("/run/sshd", { recursive: true, mode: 0o755 });
    const server = sandbox.run(SSHD, [
      "-D",
      "-e",
      "-f",
      sandbox.write("config", config.join("\n")),
    ]);
    await vi.waitFor(login, 20_000).catch((error: Error) => {
      throw server.failure(`cannot be reached (${error.message})`);
    });
  } catch (error) {
    await sandbox.close();
    throw error;
  }
  const publicKey = readFileSync(`${userKey}.pub`, "utf8");
  return { folder, publicKey, login, stop: () => sandbox.close() };
}
