import { randomUUID } from "node:crypto";
import { chown, readFile, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { decodeText, parseManifests } from "../../meta/reading/parse.js";
import { codeOf } from "../../util/errors.js";
import { deepEqual } from "../../util/json.js";
import type { Kubeconfig } from "./kubeconfig-format.js";
import type { OidcTokens } from "./oidc-issuer.js";

/** The `config` of an auth-provider. */
export type ProviderConfig = Record<string, string | null | undefined>;

/** The failures of a file that can be written but not replaced, such as one mounted by itself. */
const IRREPLACEABLE = new Set(["EBUSY", "EACCES", "EPERM", "EROFS"]);

/** Saves run one at a time, since two logins may share a file. */
let saving: Promise<unknown> = Promise.resolve();

/** The tokens of an `oidc` auth-provider, empty where it has none. */
export function tokensIn(config: ProviderConfig): OidcTokens {
  return { "id-token": config["id-token"] ?? "", "refresh-token": config["refresh-token"] ?? "" };
}

/** Where one user's OIDC tokens stand in a kubeconfig file. */
export class OidcStore {
  readonly #file: string;
  readonly #user: string;

  constructor(file: string, user: string) {
    this.#file = file;
    this.#user = user;
  }

  /** The provider's config as it is now, if it can still be read. */
  async read(): Promise<ProviderConfig | undefined> {
    try {
      return this.#configIn(this.#parse(await readFile(this.#file)));
    } catch {
      return undefined;
    }
  }

  /** Saves renewed tokens, unless the file no longer has the `old` ones. */
  async replace(old: OidcTokens, renewed: OidcTokens): Promise<void> {
    if (deepEqual(old, renewed)) return;
    // A mounted kubeconfig is read-only. The renewed tokens still serve this process.
    await (saving = saving.then(() => this.#replace(old, renewed)).catch(() => {}));
  }

  async #replace(old: OidcTokens, renewed: OidcTokens): Promise<void> {
    const file = await realpath(this.#file);
    const text = decodeText(await readFile(file), file);
    const wanted = this.#parse(text);
    const config = this.#configIn(wanted);
    if (!config || !deepEqual(tokensIn(config), old)) return;
    Object.assign(config, renewed);
    // Replacing the values in the text keeps the file's comments and layout.
    const edited = text.replace(
      /((id-token|refresh-token)["']?\s*:\s*(?:[>|]-\s+)?)(["']?)([^\s"',}]+)\3/g,
      (whole, prefix: string, key: keyof OidcTokens, quote: string, value: string) =>
        value === old[key] ? prefix + quote + renewed[key] + quote : whole,
    );
    await overwrite(file, this.#holds(edited, config) ? edited : await written(wanted, text));
  }

  /** False when a token was absent or escaped, or the new one needs quotes. */
  #holds(text: string, config: ProviderConfig): boolean {
    try {
      return deepEqual(this.#configIn(this.#parse(text)), config);
    } catch {
      return false;
    }
  }

  #parse(input: string | Uint8Array): Kubeconfig {
    return parseManifests(input, this.#file)[0]?.object ?? {};
  }

  #configIn({ users }: Kubeconfig): ProviderConfig | undefined {
    const named = users?.find(({ name }) => name === this.#user);
    return named?.user?.["auth-provider"]?.config ?? undefined;
  }
}

/** The whole kubeconfig written afresh, as kubectl does, in the language that it was in. */
async function written(kubeconfig: Kubeconfig, before: string): Promise<string> {
  if (before.trimStart().startsWith("{")) return `${JSON.stringify(kubeconfig, undefined, 2)}\n`;
  return (await import("js-yaml")).dump(kubeconfig, { lineWidth: -1 });
}

async function overwrite(file: string, text: string): Promise<void> {
  const { mode, uid, gid } = await stat(file);
  const temporary = `${file}.${randomUUID()}.tmp`;
  try {
    await writeFile(temporary, text, { mode, flag: "wx", flush: true });
    await chown(temporary, uid, gid);
    await rename(temporary, file);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    if (IRREPLACEABLE.has(codeOf(error) ?? "")) await writeFile(file, text, { flush: true });
  }
}
