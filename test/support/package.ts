import { execFile } from "node:child_process";
import * as fs from "node:fs/promises";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { vi } from "vitest";
import { root } from "./paths.js";

/** The package in the two forms from which users install it. */
export interface Packed {
  readonly tarball: string;
  readonly gitUrl: string;
}

/** Runs a program as a user would, with none of this run's npm settings. Returns its output. */
export function run(
  cwd: string,
  [file = "", ...args]: readonly string[],
  extra: NodeJS.ProcessEnv = {},
): Promise<string> {
  const own =
    /^(npm_(package|lifecycle|command|config_local_prefix)|NODE_(ENV|PATH)$|VITEST|GIT_(DIR|INDEX|WORK))/;
  const inherited = Object.entries(process.env).filter(([name]) => !own.test(name));
  const env = { ...Object.fromEntries(inherited), ...QUIET_NPM, ...extra };
  return new Promise((resolve, reject) => {
    execFile(file, args, { cwd, env, maxBuffer: 2 ** 26 }, (error, stdout) => {
      // The message has standard error; compilers report on standard output.
      if (error) reject(new Error(`${error.message}\n${stdout}`));
      else resolve(stdout);
    });
  });
}

const QUIET_NPM = {
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_prefer_offline: "true",
  npm_config_update_notifier: "false",
};

/** Packs the checkout by way of a new folder, `copy`. */
export async function pack(copy: string): Promise<Packed> {
  const unwanted = /^(\.git|\.scratch|dist|node_modules)$/;
  await fs.cp(root, copy, {
    recursive: true,
    filter: (path) => !unwanted.test(relative(root, path)),
  });
  const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"];
  await run(copy, [...git, "init"]);
  await run(copy, [...git, "add", "."]);
  await run(copy, [...git, "commit", "--no-gpg-sign", "--no-verify", "--message=Copy"]);
  await fs.symlink(join(root, "node_modules"), join(copy, "node_modules"));
  const name = (await run(copy, ["npm", "pack"])).trim().split("\n").at(-1) ?? "";
  return { tarball: join(copy, name), gitUrl: `git+${pathToFileURL(copy)}` };
}

/** Packs a copy of the checkout. The first test file to ask does the work, and the others wait. */
export async function packed(): Promise<Packed> {
  const shared = process.env.KUBELOOM_TEST_SHARED;
  if (!shared) throw new Error("test/support/global-setup.ts has not run");
  const [copy, outcome] = [join(shared, "package"), join(shared, "packed.json")];
  // Given `recursive`, mkdir returns a path only to the caller that made it.
  if (await fs.mkdir(copy, { recursive: true })) {
    const result = await pack(copy).catch((error: Error) => ({ failure: error.message }));
    await fs.writeFile(outcome, JSON.stringify(result));
  }
  const result = await vi.waitFor(
    async () => JSON.parse(await fs.readFile(outcome, "utf8")) as Packed | { failure: string },
    { timeout: 300_000, interval: 200 },
  );
  if ("failure" in result) throw new Error(result.failure);
  return result;
}
