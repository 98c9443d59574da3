import type { Apis } from "../../runtime/apiserver/served/apis.js";
import { OwnCertificate } from "../../runtime/controller/certificate/own-certificate.js";
import type { Manager } from "../../runtime/controller/manager/manager.js";
import { rbacManifests } from "../../runtime/controller/rbac/manifests.js";
import type { PolicyRule } from "../../runtime/controller/rbac/permissions.js";
import { InputError } from "../../runtime/manifests/index.js";
import type { Resource } from "../../runtime/meta/resource.js";
import { messageOf } from "../../runtime/util/errors.js";
import type { Webhooks } from "../../runtime/webhook/webhooks.js";
import { layout } from "../scaffold/layout.js";
import type { Declared } from "../scaffold/manifests/operator.js";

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
export async function declarationsOf({
  operator,
  webhooks,
  apis,
  serving,
}: Declared): Promise<Declarations> {
  let manager!: Manager;
  await rbacManifests(
    {
      ...operator,
      ...(serving?.secureMetrics && {
        metrics: { port: 0, secure: true },
        certificate: new OwnCertificate(),
      }),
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
