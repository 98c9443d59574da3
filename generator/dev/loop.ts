import { dirname, join, relative } from "node:path";
import { type Crd, InputError } from "../../runtime/manifests/index.js";
import { ApplyError, type Failure } from "../../runtime/manifests/outcome.js";
import type { Program, Sandbox } from "../../runtime/testing/envtest/sandbox.js";
import { CRD_KIND } from "../../runtime/testing/envtest/sources.js";
import { isApiError, isTerminatingNamespace } from "../../runtime/transport/api-error.js";
import { messageOf } from "../../runtime/util/errors.js";
import { abortable } from "../../runtime/util/signals.js";
import type { Plan } from "../cli/load-config.js";
import type { Round, WatchOptions } from "../cli/watch.js";
import { generate } from "../generate.js";
import type { Installation } from "../local/installation.js";
import { LocalOperator } from "../local/operator.js";
import { layout } from "../scaffold/layout.js";
import { crdsOf } from "../scaffold/manifests/index.js";
import { crdClient } from "../upgrade/cluster.js";
import type { Log } from "./log.js";
import { Reader } from "./reader.js";
import { decodeInstallation } from "./relayed.js";
import type { Target } from "./targets.js";

/** A process that was started ahead of time has read these already. */
const READ_AT_START = ["package.json", "package-lock.json", "tsconfig.json"];

/** Not just any name: an operator may write a log or a database beside its code. */
const CODE = /\.([cm]?[jt]sx?|json|ya?ml)$/i;
/** A chart can read any of its files, so this leaves out only what editors make while they save. */
const NOT_TEMPORARY = /^(?!#|\d+$|sed\w{6}$|.*(~|___|\.(tmp|sw.|bak|orig|crswap)(\.[\w.]+)?)$)/;

/** What the loop watches in a project, beside the generator's sources. */
export const watchedIn = (root: string): NonNullable<WatchOptions["also"]> => [
  ...["src", layout.crds, dirname(layout.manager), ...READ_AT_START].map((path) => ({
    path: join(root, path),
    names: CODE,
  })),
  { path: join(root, layout.releasedCharts), names: NOT_TEMPORARY },
];

/** A reconcile that ignores its signal holds up a restart for this long. */
const GRACE_MS = 1000;
const NAMES_SHOWN = 3;
const WHILE_TERMINATING =
  "Save again once the namespace has gone. Without --controller-manager it never goes, so start `kubeloom dev` again";

interface Parts {
  readonly root: string;
  readonly target: Target;
  readonly sandbox: Sandbox;
  readonly log: Log;
  /** The operator's command line. */
  readonly args: readonly string[];
}

/** Keeps a project's operator running as its files are now. */
export class Loop {
  readonly #parts: Parts;
  readonly #operator: LocalOperator;
  readonly #installations: Reader;
  readonly #manifests: Reader;
  #needsGenerating = true;
  /** The installation, as text, from which the project's manifests were last derived. */
  #derived: string | undefined;

  constructor(parts: Parts) {
    const { root, target, sandbox, log, args } = (this.#parts = parts);
    // What the project's code and its loader leave there goes with the sandbox.
    const env = { TMPDIR: sandbox.folder };
    this.#installations = new Reader("installation", sandbox, root, env);
    this.#manifests = new Reader("manifests", sandbox, root, env);
    this.#operator = new LocalOperator(root, target.host, {
      env,
      args: ["--log-level", "debug", ...(target.args ?? []), ...args],
      onLine: log.relay,
      graceMs: GRACE_MS,
    });
  }

  /** Does what some changes call for. A failure is printed, and the next round starts afresh. */
  readonly round = async (plan: Plan, round: Round): Promise<void> => {
    const { root, log } = this.#parts;
    const { superseded, stopping } = round;
    const names = round.paths.map((path) => relative(root, path));
    if (names.length > 0) log.say("dev", `Changed ${some(names)}`);
    this.#needsGenerating ||= round.hasNewSources;
    this.#prepare(names.some((name) => READ_AT_START.includes(name)));
    try {
      await abortable(this.#redo(plan, superseded), stopping);
    } catch (error) {
      if (superseded.aborted) return;
      log.failure(error);
      const { program } = this.#operator;
      const goesOn = program && !program.outcome ? ". The operator runs on meanwhile" : "";
      log.say("dev", `Waiting for a change${goesOn}`);
      this.#prepare();
    }
  };

  /** Ends the operator. */
  close(): Promise<void> {
    return this.#operator.close();
  }

  #prepare(afresh = false): void {
    for (const each of [this.#installations, this.#operator]) each.prepare(afresh);
  }

  async #redo(plan: Plan, signal: AbortSignal): Promise<void> {
    const { target, log } = this.#parts;
    const start = performance.now();
    if (this.#needsGenerating) await this.#generate(plan);
    const text = await this.#installations.ask(signal);
    signal.throwIfAborted();
    await this.#install(await target.accept(decodeInstallation(text)));
    signal.throwIfAborted();
    await this.#start(signal);
    log.say("dev", `Ready in ${((performance.now() - start) / 1000).toFixed(1)} s`);

    // Last, because the operator needs neither.
    this.#prepare();
    if (text === this.#derived) return;
    const outcome = await this.#manifests.ask(signal);
    if (outcome.startsWith("Updated")) log.say("dev", outcome);
    this.#derived = text;
  }

  async #generate({ configs, cwd }: Plan): Promise<void> {
    const { log } = this.#parts;
    for (const config of configs) {
      const { written, removed, notes } = await generate({ ...config, cwd });
      for (const note of notes) log.say("warn", note);
      const names = [...written, ...removed].map((path) => relative(cwd, path));
      if (names.length > 0) log.say("dev", `Generated ${some(names)}`);
    }
    this.#needsGenerating = false;
  }

  async #install(installation: Installation): Promise<void> {
    try {
      await this.#operator.install(installation);
    } catch (error) {
      const causes =
        error instanceof ApplyError ? error.failures.map((each) => each.error) : [error];
      if (causes.some(isTerminatingNamespace))
        throw new InputError(`${messageOf(error)}. ${WHILE_TERMINATING}`);
      if (!(error instanceof ApplyError)) throw error;
      const { root, target } = this.#parts;
      const files = await crdsOf(root);
      // The list only adds a remedy, so its failure must not hide the refusal.
      const installed = await crdClient(target.host.connection)
        .list()
        .then(
          ({ items }) => items as unknown as Crd[],
          () => [],
        );
      const refusals = error.failures.map((each) => refusalOf(each, files, installed));
      throw new InputError(refusals.join("; "));
    }
  }

  async #start(signal: AbortSignal): Promise<void> {
    const { log } = this.#parts;
    try {
      await this.#operator.start(signal);
    } catch (error) {
      // Its output has been printed, so the copy in the error is left out.
      const [summary] = messageOf(error).split(". The end of its output");
      throw error instanceof InputError ? new InputError(summary) : error;
    }
    const program = this.#operator.program as Program;
    void program.ended.then(() => {
      if (this.#operator.program !== program) return;
      log.say("error", `the operator ${program.outcome}`);
      log.say("dev", "Waiting for a change");
    });
  }
}

/** Why an object was refused, with the file if it is a CRD. */
function refusalOf(
  { object, error, message }: Failure,
  files: Map<string, Crd[]>,
  installed: readonly Crd[],
): string {
  const { name } = object.metadata;
  const [file] =
    [...files].find(([, crds]) => crds.some((crd) => crd.metadata.name === name)) ?? [];
  if (!file || object.kind !== CRD_KIND) return message;
  const why = (isApiError(error) && error.status.message) || messageOf(error);
  const former = formerOf(name, [...files.values()].flat(), installed);
  return `${join(layout.crds, file)}: ${why}${remedyOf(why, name, former)}`;
}

/** The CRD that a kind had under another plural. It stays on the server, and keeps the kind's name. */
function formerOf(
  name: string | undefined,
  own: readonly Crd[],
  installed: readonly Crd[],
): string | undefined {
  const wanted = own.find(({ metadata }) => metadata.name === name)?.spec;
  return installed.find(
    ({ metadata, spec }) =>
      spec.group === wanted?.group &&
      spec.names.kind === wanted.names.kind &&
      !own.some((crd) => crd.metadata.name === metadata.name),
  )?.metadata.name;
}

function remedyOf(refusal: string, crd: string | undefined, former: string | undefined): string {
  if (refusal.includes("status.storedVersions"))
    return `. Put the version back, and run \`kubeloom migrate ${crd}\` before you remove it`;
  if (refusal.includes("field is immutable"))
    return `. Run \`kubectl delete crd ${crd}\`, which deletes its objects, and save again`;
  if (former && refusal.includes("is already in use"))
    return `. ${former} has the same kind. Run \`kubectl delete crd ${former}\`, which deletes its objects, and save again`;
  return "";
}

function some(names: readonly string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
