import { apiVersionOf, qualifiedName, type Resource } from "../../meta/resource.js";
import type { Cached } from "../../meta/views.js";
import { messageOf } from "../../util/errors.js";
import { checkOptions } from "../../util/options.js";
import { onAbort } from "../../util/signals.js";
import type { ControllerBuilder } from "../builder.js";
import { condition } from "../conditions.js";
import { checkPositive, TerminalError } from "../errors.js";
import type { Manager } from "../manager/manager.js";
import type { RbacVerb } from "../rbac/permissions.js";
import type { Targets } from "../reconcile/plan.js";
import { undeclaredInformer } from "../reconcile/reads/reads.js";
import { secrets } from "../secrets.js";
import { capabilitiesOf } from "./capabilities.js";
import { ChartError } from "./errors.js";
import { Marks } from "./marks.js";
import { CHART_OPTIONS, type ChartOptions, HELM_OPTIONS } from "./options.js";
import { type Chart, type Owner, ReleaseRun } from "./reconcile.js";
import { Renderer } from "./renderer.js";

/** How soon discovery is asked again, when it lacks a kind that is watched already. */
const DISCOVERY_LAG_MS = 5000;

const idOf = (resource: Resource): string => `${apiVersionOf(resource)}/${resource.plural}`;

/**
 * Runs a Helm chart for each object of a kind, with the object's `spec` as its values. The kind
 * needs the status fields `conditions` and `release`. It returns the controller, for more `allow` rules.
 */
export function chartController<R extends Resource>(
  manager: Manager,
  resource: R,
  options: ChartOptions,
): ControllerBuilder<R> {
  check(resource, options);
  const marks = new Marks(resource);
  const name = resource.kind.toLowerCase();
  // Each reconcile may run a helm, which needs far more memory and time than a request.
  const tuning = { name, concurrency: 2, backoff: { initialMs: 100, maxMs: 60_000 } };
  const builder = manager.controller<Resource>(resource, tuning);

  const { kinds, optionalKinds = [] } = options;
  const required = new Set([secrets, ...kinds].map(idOf));
  const owned = new Map([secrets, ...kinds, ...optionalKinds].map((kind) => [idOf(kind), kind]));
  for (const [id, kind] of owned) {
    const ours = { labelSelector: marks.labels, optional: !required.has(id) };
    // The second watch is for objects that are kept, and so have no owner.
    builder.owns(kind, ours).watches(kind, (each) => marks.keyOf(each), ours);
  }
  for (const { apiGroups, resources, resourceNames: names, verbs } of options.grants ?? [])
    for (const group of apiGroups)
      for (const plural of resources)
        builder.allow({ ...secrets, group, plural }, verbs as RbacVerb[], { names });

  // A chart may pick another version of a kind than the declared one, which is watched from then on.
  const followed = new Set(owned.keys());
  let enqueue: (targets: Targets) => void = () => {};
  const notice = (object: Cached): void => enqueue(marks.keyOf(object));
  let stop: AbortSignal | undefined;
  builder.source((given, signal) => void ([enqueue, stop] = [given, signal]));

  const capabilities = capabilitiesOf(manager.connection);
  const chart: Chart = {
    options,
    marks,
    renderer: new Renderer(options),
    self: { name: manager.name, namespace: manager.connection.namespace },
    follow(kind) {
      if (followed.has(idOf(kind))) return;
      followed.add(idOf(kind));
      const handler = { onAdd: notice, onUpdate: notice, onDelete: notice };
      const { remove } = undeclaredInformer(
        builder.plan.cache,
        builder.plan.owned,
        kind,
      ).addEventHandler(handler);
      onAbort(stop, remove);
    },
  };

  builder
    .onError(async (owner, error, context) => {
      const cause = error instanceof TerminalError ? error.cause : error;
      const reason = cause instanceof ChartError ? cause.reason : "ApplyFailed";
      const ready = condition(owner, {
        type: "Ready",
        status: false,
        reason,
        message: messageOf(error),
      });
      await context.applyStatus({ conditions: [ready] } as never);
    })
    .reconcile(async (owner, context) => {
      try {
        const watched = optionalKinds.filter(context.serves).map(idOf);
        const known = await capabilities(watched.join());
        await new ReleaseRun(chart, owner as Owner, context, known).run();
        const lags = watched.some((id) => !known.resources.some((each) => idOf(each) === id));
        return lags ? { requeueAfterMs: DISCOVERY_LAG_MS } : undefined;
      } catch (error) {
        if (!(error instanceof ChartError) || error.isPassing) throw error;
        throw new TerminalError(error.message, { cause: error });
      }
    });
  return builder as unknown as ControllerBuilder<R>;
}

function check(resource: Resource, options: ChartOptions): void {
  checkOptions("chartController()", options, CHART_OPTIONS);
  checkOptions("The helm of chartController()", options.helm ?? {}, HELM_OPTIONS);
  for (const limit of ["timeoutMs", "maxOutputBytes", "maxMemoryBytes"] as const)
    checkPositive(`helm.${limit}`, options.helm?.[limit]);
  const wide = [resource, ...options.kinds, ...(options.optionalKinds ?? [])].find(
    ({ scope }) => scope === "Cluster",
  );
  if (wide)
    throw new TypeError(
      `A release stays within one namespace, but ${qualifiedName(wide)} is cluster-scoped`,
    );
  if (!resource.subresources?.includes("status"))
    throw new TypeError(
      `chartController() needs the status subresource of ${qualifiedName(resource)}`,
    );
}
