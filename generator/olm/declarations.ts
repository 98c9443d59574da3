import type { Apis } from "../../runtime/apiserver/served/apis.js";

import type { Manager } from "../../runtime/controller/manager/manager.js";
import { rbacManifests } from "../../runtime/controller/rbac/manifests.js";
import type { PolicyRule } from "../../runtime/controller/rbac/permissions.js";
import { InputError } from "../../runtime/manifests/index.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import type { Resource } from "../../runtime/meta/resource.js";
import { messageOf } from "../../runtime/util/errors.js";
import { Webhooks } from "../../runtime/webhook/webhooks.js";
import { layout } from "../scaffold/layout.js";
import type { Declared } from "../scaffold/manifests/operator.js";
import { servingNeedsOf } from "../scaffold/manifests/serving.js";

/** A controller, as far as a bundle describes it. */
export interface Controller {
  readonly resource: Resource;
  readonly children: readonly Resource[];
  /** Whether its objects are those of the namespaces that the operator is told to watch. */
  readonly followsTargets: boolean;
}

/** What an operator declares when OLM tells it where to run and what to watch. */
export interface Declarations {
  readonly name: string;
  readonly webhooks: Webhooks;
  readonly apis: Apis | undefined;
  /** The objects that its servers need, and that OLM does not make. */
  readonly supporting: readonly UnknownObject[];
  /** What tells its `main.ts` of them. */
  readonly variables: readonly { name: string; value: string }[];
  readonly controllers: readonly Controller[];
  /** The kinds without which it cannot start. */
  readonly watched: readonly Resource[];
  /** The rules for the namespaces that it watches. */
  readonly rules: readonly PolicyRule[];
  /** The rules for its own namespace. */
  readonly homeRules: readonly PolicyRule[];
  readonly clusterRules: readonly PolicyRule[];
  /** The rules for namespaces that its code chooses, by a description of those. */
  readonly rulesElsewhere: ReadonlyMap<string, readonly PolicyRule[]>;
}

/** These stand for the namespaces that are chosen at installation. */
const HOME = "olm-own-namespace";
const TARGETS = "olm-target-namespaces";

/** Runs an operator's `setup` with no cluster, and notes what it declared. */
export async function declarationsOf(declared: Declared): Promise<Declarations> {
  const { operator, webhooks, apis, serving } = declared;
  // OLM gives webhooks and APIs their Service and certificate, but not the metrics.
  const { metrics, certificate, pod } = servingNeedsOf(
    { operator, serving, webhooks: new Webhooks() },
    HOME,
  );
  const budgets = servingNeedsOf(declared, HOME).webhooks.filter(
    ({ kind }) => kind === "PodDisruptionBudget",
  );
  let manager!: Manager;
  await rbacManifests(
    {
      ...operator,
      ...(certificate && { metrics: { port: 0, secure: true }, certificate }),
      cache: { ...operator.cache, namespace: TARGETS, namespaceSelector: undefined },
      setup: (given) => operator.setup((manager = given)),
    },
    { namespace: HOME },
  ).catch((cause: unknown) => {
    throw new InputError(`cannot run ${layout.operator}: ${messageOf(cause)}`, { cause });
  });
  const byPlace = new Map(
    manager.rules().map(({ namespace, selected, rules }) => {
      const place = selected ? "the namespaces that a selector chooses" : namespace;
      return [place, rules];
    }),
  );
  return {
    name: operator.name,
    webhooks,
    apis,
    // Not the certificate's empty Secret, which each upgrade would write over the full one.
    supporting: [...metrics, ...budgets],
    variables: pod.env as Declarations["variables"],
    controllers: manager.plans.map(({ primary: { informer }, owned }) => ({
      resource: informer.resource,
      children: owned.map(({ resource }) => resource),
      followsTargets: informer.scope.namespaces?.join() === TARGETS,
    })),
    watched: manager.declaredInformers.flatMap(({ resource, scope }) =>
      scope.optional ? [] : resource,
    ),
    rules: byPlace.get(TARGETS) ?? [],
    homeRules: byPlace.get(HOME) ?? [],
    clusterRules: byPlace.get(undefined) ?? [],
    rulesElsewhere: new Map(
      [...byPlace].flatMap(([place, rules]) =>
        place && place !== HOME && place !== TARGETS ? [[place, rules]] : [],
      ),
    ),
  };
}
