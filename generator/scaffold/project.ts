import { readFileSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { globSync } from "tinyglobby";
import { InputError } from "../../runtime/manifests/index.js";
import { loadPlan } from "../cli/load-config.js";
import { type Config, listOf } from "../config.js";
import { formatFile } from "../emit/format.js";
import { generate } from "../generate.js";
import type { ApiResource } from "../model.js";
import { applyChanges } from "../output/writer.js";
import { readSources } from "../sources/index.js";
import { exportedObject, withProperties } from "./edits.js";
import { layout } from "./layout.js";
import { planManifests } from "./manifests/index.js";
import { operatorNameFrom } from "./names.js";
import type { Transaction } from "./transaction.js";

/** A project that is being written or extended. Paths are from its top folder. */
export class Project {
  readonly root: string;
  /** What the user should do or know afterwards. */
  readonly notes: string[] = [];
  readonly #transaction: Transaction;
  readonly #configFile: string;
  #config: Config;

  private constructor(root: string, transaction: Transaction, file: string, config: Config) {
    this.root = root;
    this.#transaction = transaction;
    this.#configFile = file;
    this.#config = config;
  }

  /** Reads a project's config. Of several, the one for its own kinds counts. */
  static async open(root: string, transaction: Transaction): Promise<Project> {
    const [file] = globSync("kubeloom.config.{ts,mts,cts,js,mjs,cjs,json}", { cwd: root });
    if (!file) throw new InputError(`there is no kubeloom.config.ts in ${root}`);
    const { configs } = await loadPlan({}, join(root, file));
    const own = configs.find((config) => config.types || readsOwnCrds(root, config));
    return new Project(root, transaction, join(root, file), own ?? configs[0]!);
  }

  get config(): Config {
    return this.#config;
  }

  get name(): string {
    const text = readFileSync(this.path("package.json"), "utf8");
    const { name = basename(this.root) } = JSON.parse(text.trim()) as { name?: string };
    return operatorNameFrom(name.replace(/^@.*\//, ""));
  }

  path(file: string): string {
    return resolve(this.root, file);
  }

  /** How the file `from` imports `to`. */
  specifier(from: string, to: string): string {
    const path = relative(join(this.path(from), ".."), this.path(to)).replaceAll("\\", "/");
    return (path.startsWith("../") ? path : `./${path}`).replace(/\.([cm]?)ts$/, ".$1js");
  }

  /** The custom resources that it generates code for, at each version. */
  async kinds(): Promise<ApiResource[]> {
    const { api } = await readSources(this.#config, this.root, () => {});
    return api.resources.filter(({ custom }) => custom);
  }

  /** Writes a new file, formatted as the project's prettier config says. */
  async create(file: string, source: string): Promise<void> {
    this.#transaction.create(this.path(file), await formatFile(this.path(file), source));
  }

  createUnformatted(file: string, text: string): void {
    this.#transaction.create(this.path(file), text);
  }

  edit(file: string, change: (text: string) => string): void {
    this.#transaction.edit(this.path(file), change);
  }

  /** Makes the config read marked types, or the CRDs that the user keeps beside the generated ones. */
  use(source: "types" | "crds"): void {
    const { types, crdsOut } = this.#config;
    const settings: Record<string, string> = {};
    if (source === "crds" && !readsOwnCrds(this.root, this.#config)) settings.crds = layout.crds;
    if (source === "types" && !types) settings.types = layout.types;
    if (source === "types" && !crdsOut) settings.crdsOut = layout.crds;
    const added = Object.entries(settings).map(([key, value]) => [key, JSON.stringify(value)]);
    if (added.length === 0) return;
    const file = this.#configFile;
    this.edit(file, (text) =>
      withProperties({ file, text, find: exportedObject }, Object.fromEntries(added)),
    );
    this.#config = { ...this.#config, ...settings };
  }

  /** Does what `npm run codegen` does, as part of the transaction. */
  async regenerate(): Promise<void> {
    const options = { ...this.#config, cwd: this.root };
    const { written, removed } = await generate({ ...options, check: true });
    this.#transaction.expect([...written, ...removed]);
    this.notes.push(...(await generate(options)).notes);
    const changes = await planManifests(this.root);
    this.#transaction.expect(changes.map(({ path }) => path));
    applyChanges(changes);
  }
}

function readsOwnCrds(root: string, { crds }: Config): boolean {
  return listOf(crds).some((source) => resolve(root, source) === join(root, layout.crds));
}
