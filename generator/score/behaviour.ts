import type { UnknownObject } from "../../runtime/meta/object.js";
import { groupOf } from "../../runtime/meta/resource.js";
import { messageOf } from "../../runtime/util/errors.js";
import { type Installation, isSetting } from "../local/installation.js";
import { LocalOperator, type LocalOptions } from "../local/operator.js";
import { apiObjects } from "../olm/apis.js";
import { grantsOf } from "../olm/grants.js";
import { placedIn } from "../olm/manager.js";
import { type Bundle, type Finding, modesOf, olmLayout } from "../olm/model.js";
import type { Sources } from "../olm/sources.js";
import { layout } from "../scaffold/layout.js";
import { Activity, resourceOf } from "./activity.js";
import { schemaOf } from "./bundle-checks.js";
import type { Check, Outcome } from "./checks.js";
import { type Family, labelOf, Objects } from "./objects.js";
import type { AuditedPlane } from "./plane.js";
import { Reconciles } from "./reconciles.js";
import {
  becomesReady,
  expendable,
  familiesOf,
  finishesDeletion,
  finishesReconcile,
  hasVerdict,
  repairsChildren,
  stopsFailing,
  stopsWriting,
  type Trial,
} from "./trial.js";

/** How the operator is run and judged. */
export interface BehaviourOptions extends Pick<LocalOptions, "args" | "env"> {
  readonly skip?: readonly Check[] | undefined;
  /** How long each step may take. */
  readonly timeoutMs?: number | undefined;
  /** How long the operator must write nothing. */
  readonly quietMs?: number | undefined;
  readonly onProgress?: ((activity: string) => void) | undefined;
}

/** What running the operator showed. A check that it never came to has no outcome. */
export interface Behaviour {
  readonly outcomes: Partial<Record<Check, Outcome>>;
  families: readonly Family[];
}

const DEFAULT_TIMEOUT_MS = 30_000;
const DEFAULT_QUIET_MS = 5000;
const LEAST_START_MS = 60_000;

const namespacesOf = ({ samples }: Sources): string[] => [
  ...new Set(samples.flatMap(({ metadata }) => metadata.namespace ?? "default")),
];

const namespaceNamed = (name: string): UnknownObject => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name },
});

/** The narrowest installation that the bundle supports, which is where a missing right shows. */
function targetsOf({ csv }: Bundle, sources: Sources): string[] {
  const used = namespacesOf(sources);
  const targets = used.length > 0 ? used : ["default"];
  return modesOf(csv).includes(targets.length > 1 ? "MultiNamespace" : "SingleNamespace")
    ? targets
    : [];
}

/** Installs a bundle much as OLM would, runs the operator from its source, and tries it on the samples. */
export async function checkBehaviour(
  plane: AuditedPlane,
  project: { root: string; sources: Sources; bundle: Bundle },
  options: BehaviourOptions,
): Promise<Behaviour> {
  const { root, sources, bundle } = project;
  const { name, namespace } = sources;
  const { timeoutMs = DEFAULT_TIMEOUT_MS, quietMs = DEFAULT_QUIET_MS } = options;
  const targets = targetsOf(bundle, sources);
  const activity = new Activity(plane, namespace, name);
  const reconciles = new Reconciles();
  const local = new LocalOperator(root, plane, {
    env: {
      ...options.env,
      ...Object.fromEntries(sources.variables.map((each) => [each.name, each.value])),
      WATCH_NAMESPACE: targets.join(),
    },
    args: [...(options.args ?? []), "--log-level=debug", `--watch-namespaces=${targets.join()}`],
    onLine: reconciles.note,
    timeoutMs: Math.max(timeoutMs, LEAST_START_MS),
  });
  const hasEnded = (): boolean => local.program?.outcome !== undefined;
  const trial = {
    objects: new Objects(plane.connection),
    activity,
    reconciles,
    timeoutMs,
    quietMs,
    hasEnded,
  };
  const behaviour: Behaviour = { outcomes: {}, families: [] };
  try {
    options.onProgress?.(
      `Starting the operator, to watch ${targets.join(", ") || "all namespaces"}.`,
    );
    const failure = await (async () => {
      // Before the webhooks, which nothing serves yet.
      await plane.apply(...namespacesOf(sources).map(namespaceNamed));
      await local.install(installationOf(sources, bundle, targets));
      await local.start();
    })().catch(messageOf);
    if (!failure) await tryOnSamples(plane, trial, sources, options, behaviour);
    const crash = hasEnded()
      ? local.program?.failure(`${local.program.outcome}`).message
      : undefined;
    const problem = failure ?? crash?.replace(/^\S+/, "the operator");
    const remedy = "correct what this names; `kubeloom dev` shows the operator's whole log";
    behaviour.outcomes["operator-runs"] = { findings: problem ? [{ problem, remedy }] : [] };
    const findings = refusalsOf(activity, [namespace, ...targets], targets.length > 0);
    if (!failure || findings.length > 0) behaviour.outcomes["has-permissions"] = { findings };
    return behaviour;
  } finally {
    await local.close();
  }
}

function installationOf(
  sources: Sources,
  { csv, objects }: Bundle,
  targets: readonly string[],
): Installation {
  const { name, namespace, definitions, webhooks, apis } = sources;
  const served = [...(apis?.served.keys() ?? [])];
  const forApis = apiObjects(sources, namespace);
  const delegation = forApis.filter(({ metadata }) => metadata.name?.startsWith(`${name}-auth-`));
  return {
    namespace,
    serviceAccount: name,
    // Also those that another project would install.
    crds: definitions.filter(({ metadata }) => !served.includes(metadata.name)),
    rbac: [...grantsOf(csv, namespace, targets), ...delegation],
    settings: objects.filter(isSetting).map((object) => placedIn(namespace, object)),
    webhooks,
    apiServices: forApis.filter(({ kind }) => kind === "APIService"),
    served,
  };
}

async function tryOnSamples(
  plane: AuditedPlane,
  trial: Trial,
  sources: Sources,
  { skip = [], onProgress }: BehaviourOptions,
  behaviour: Behaviour,
): Promise<void> {
  const { outcomes } = behaviour;
  const isReconciled = ({ apiVersion, kind }: UnknownObject): boolean =>
    sources.controllers.some(
      ({ resource }) => resource.kind === kind && resource.group === groupOf(apiVersion),
    );
  const step = async (
    check: Check,
    doing: string,
    work: () => Promise<Finding[]>[],
  ): Promise<void> => {
    if (trial.hasEnded()) return;
    onProgress?.(doing);
    const findings = (await Promise.all(work())).flat();
    // What a dead operator left undone says nothing of its code.
    if (!trial.hasEnded()) outcomes[check] = { findings };
  };

  const refusals: Finding[] = [];
  const stored = new Map<string | undefined, UnknownObject>();
  // What the reconciled samples refer to comes first.
  for (const sample of sources.samples.toSorted((a, b) => +isReconciled(a) - +isReconciled(b))) {
    try {
      const [object] = await plane.apply(sample);
      if (object && isReconciled(object)) stored.set(object.metadata.uid, object);
    } catch (error) {
      refusals.push({
        problem: `the apiserver refused ${labelOf(sample)}: ${messageOf(error)}`,
        remedy: `correct it in ${layout.samples}`,
      });
    }
  }
  const samples = [...stored.values()];
  if (samples.length === 0) {
    const skipped = `${layout.samples} has no object that the operator reconciles`;
    outcomes["samples-ready"] = refusals.length > 0 ? { findings: refusals } : { skipped };
    for (const check of ["stops-writing", "repairs-children", "deletion-finishes"] as const)
      outcomes[check] = { skipped };
    return;
  }

  const problemsOf = async (sample: UnknownObject): Promise<Finding[]> => {
    const schema = schemaOf(sources.definitions, sample);
    // A controller for a built-in kind often selects only some of its objects.
    const [unready, unfinished] = await Promise.all([
      becomesReady(trial, sample, schema),
      schema ? finishesReconcile(trial, sample, schema) : [],
    ]);
    return [...unready, ...unfinished];
  };
  // Even if it is skipped, as the later steps start from there.
  onProgress?.("Waiting for the samples to be Ready.");
  const first = await Promise.all(samples.map(problemsOf));
  if (!skip.includes("stops-writing"))
    await step("stops-writing", "Waiting for it to stop writing.", () => [stopsWriting(trial)]);
  if (!skip.includes("samples-ready"))
    await step("samples-ready", "Checking that the samples are still Ready.", () => [
      Promise.resolve([...refusals, ...first.flat()]),
      ...samples
        .filter((_, index) => first[index]?.length === 0)
        .map((sample) => becomesReady(trial, sample, schemaOf(sources.definitions, sample))),
      ...samples
        .filter((sample) => schemaOf(sources.definitions, sample))
        .map((sample) => hasVerdict(trial, sample)),
      stopsFailing(trial),
    ]);
  const families = (behaviour.families = await familiesOf(trial, samples));
  if (families.flatMap(expendable).length === 0)
    outcomes["repairs-children"] = { skipped: "the samples have no child to delete" };
  else if (!skip.includes("repairs-children"))
    await step("repairs-children", "Deleting children.", () =>
      families.map((family) => repairsChildren(trial, family)),
    );
  if (!skip.includes("deletion-finishes"))
    await step("deletion-finishes", "Deleting the samples.", () =>
      samples.map((sample) => finishesDeletion(trial, sample)),
    );
}

function refusalsOf(
  { refused }: Activity,
  granted: readonly string[],
  isNarrow: boolean,
): Finding[] {
  const findings = refused.map((request): Finding => {
    const namespace = request.objectRef?.namespace;
    const isOutside = isNarrow && !granted.includes(namespace ?? "");
    const declare = "declare it with .owns(), .watches(), .reads() or manager.allow()";
    return {
      problem: `it may not ${request.verb} ${resourceOf(request)} in ${namespace ?? "the whole cluster"}`,
      remedy: isOutside
        ? `${declare}; if it must reach beyond the namespaces that it watches, support only AllNamespaces in ${olmLayout.base}`
        : declare,
    };
  });
  return [...new Map(findings.map((finding) => [finding.problem, finding])).values()];
}
