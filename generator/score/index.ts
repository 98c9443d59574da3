import { join } from "node:path";
import { InputError } from "../../runtime/manifests/index.js";
import { messageOf } from "../../runtime/util/errors.js";
import { loaderOf } from "../local/process.js";
import { deriveBundle } from "../olm/derive.js";
import { readSources } from "../olm/sources.js";
import { findRoot } from "../scaffold/layout.js";
import { type Behaviour, type BehaviourOptions, checkBehaviour } from "./behaviour.js";
import { checkBundle } from "./bundle-checks.js";
import { BEHAVIOUR_CHECKS, CHECKS, type Outcome, type Result } from "./checks.js";
import { type AuditedPlane, startAuditedPlane } from "./plane.js";

/** The flags of `kubeloom score`. */
export interface ScoreOptions extends BehaviourOptions {
  /** Used and left running, in place of a new one. */
  readonly plane?: AuditedPlane | undefined;
}

/** No check depends on the release. */
const RELEASE = { version: "0.0.0", image: "operator" };
/** A file that does not exist, named so that the error of a `connect()` says why. */
const NO_KUBECONFIG = "score-starts-no-cluster-for-these-checks";

/** Runs `kubeloom score` in a project, on the bundle that it would have now. It writes no file there. */
export async function score(cwd: string, options: ScoreOptions = {}): Promise<Result[]> {
  const root = findRoot(cwd);
  if (BEHAVIOUR_CHECKS.every((check) => options.skip?.includes(check)))
    return scoreOn(undefined, root, options);
  // Throws if the project is not installed, which is better heard before a download.
  loaderOf(root);
  const plane = options.plane ?? (await newPlane(options));
  try {
    return await scoreOn(plane, root, options);
  } finally {
    if (!options.plane) await plane.stop();
  }
}

async function scoreOn(
  plane: AuditedPlane | undefined,
  root: string,
  options: ScoreOptions,
): Promise<Result[]> {
  const { skip = [] } = options;
  // The project's code runs in this process too. If it connects by itself, it must not reach the user's cluster.
  process.env.KUBECONFIG = plane?.kubeconfigPath ?? join(root, NO_KUBECONFIG);
  const sources = await readSources(root);
  const bundle = deriveBundle(sources, RELEASE);
  const behaviour: Behaviour = plane
    ? await checkBehaviour(plane, { root, sources, bundle }, options)
    : { outcomes: {}, families: [] };

  const outcomes = new Map<string, Outcome>(Object.entries(behaviour.outcomes));
  for (const [check, findings] of Object.entries(checkBundle(bundle, behaviour.families)))
    outcomes.set(check, { findings });
  for (const check of skip) outcomes.set(check, { skipped: "as asked" });
  const notReached = { skipped: "the operator was not running" };
  return CHECKS.map((check) => ({ check, ...(outcomes.get(check) ?? notReached) }));
}

function newPlane({ onProgress }: ScoreOptions): Promise<AuditedPlane> {
  onProgress?.("Starting etcd and kube-apiserver. The first run may have to download them.");
  return startAuditedPlane().catch((cause: unknown) => {
    throw new InputError(messageOf(cause), { cause });
  });
}
