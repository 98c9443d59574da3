import type { Admission, Api, Handler, Target, Write } from "../../apiserver/api.js";
import { Catalog } from "../../apiserver/kinds/catalog.js";
import { Kind } from "../../apiserver/kinds/kind.js";
import { approve } from "../../apiserver/registry/admission.js";
import type { Route } from "../../apiserver/request.js";
import { serve } from "../../apiserver/serve.js";
import type { Apis } from "../../apiserver/served/apis.js";
import { ServedHandlers } from "../../apiserver/served/handlers.js";
import { StatusError } from "../../apiserver/status.js";
import { MemoryStore } from "../../apiserver/storage/memory.js";
import type { Storage } from "../../apiserver/storage/storage.js";
import type { Column } from "../../apiserver/table/columns.js";
import { getField, isObject } from "../../util/json.js";
import { createLogger } from "../../util/logger.js";
import type { UnknownObject } from "../../meta/object.js";
import type { Schemas } from "../../meta/schema.js";
import type { UserInfo } from "../../webhook/review.js";
import type { Webhooks } from "../../webhook/webhooks.js";
import { defaultAdmission } from "./built-ins/default-admission.js";
import { namespaceLifecycle } from "./built-ins/namespaces.js";
import { podAdmission } from "./built-ins/pod-admission.js";
import { bind, evict } from "./built-ins/pods.js";
import { ServiceAllocator } from "./built-ins/service-allocator.js";
import { strategyOf } from "./built-ins/strategies.js";
import { serveCrds } from "./crds/serving.js";
import { notSimulated } from "./not-simulated.js";
import { Authorizer } from "./rbac/authorizer.js";
import { Turn } from "./turn.js";
import { webhookAdmission } from "./webhooks/admission.js";
import { withConversion } from "../../apiserver/hooks/conversion.js";

const CONTROLLER_MANAGER: UserInfo = {
  username: "system:kube-controller-manager",
  groups: ["system:authenticated"],
};

const HANDLERS: Readonly<Record<string, Handler>> = {
  "pods/binding": admitted(bind),
  "pods/eviction": admitted(evict),
};

/** Puts the body of a create before admission, as for any other. */
function admitted(handler: Handler): Handler {
  return async (call) => {
    let object = { metadata: {}, ...(isObject(call.body) && call.body) } as UnknownObject;
    for (const each of call.api.admission)
      object = (await each.mutate?.(call, { operation: "CREATE", object })) ?? object;
    await approve(call, { operation: "CREATE", object });
    return handler({ ...call, body: object });
  };
}

const kindsBySchemas = new WeakMap<Schemas, Kind[]>();

function kindsOf(schemas: Schemas): Kind[] {
  const kinds =
    kindsBySchemas.get(schemas) ??
    schemas.resources.map((source) => new Kind(source, schemas.definitions, strategyOf(source)));
  kindsBySchemas.set(schemas, kinds);
  return kinds;
}

/** The options of a `FakeServer` that decide what it serves. */
interface ClusterOptions {
  readonly schemas: readonly Schemas[];
  readonly requireNamespaces?: boolean | undefined;
  readonly webhooks?: Webhooks | undefined;
  readonly apis?: Apis | undefined;
}

/** What one fake serves: its kinds with the built-ins' rules, in memory. */
export class Cluster implements Api {
  readonly build = "fake";
  readonly catalog: Catalog;
  readonly store = new MemoryStore();
  readonly turn = new Turn();
  readonly authorizer = new Authorizer(this.store);
  readonly #services = new ServiceAllocator(this.store);
  readonly allocate = this.#services.allocate.bind(this.#services);
  /** The admission that seeds go through too. */
  readonly checkNamespace: (target: Target, write: Write) => void;
  readonly admission: readonly Admission[];
  readonly notImplemented = notSimulated;
  readonly #storages = new Map<string, Storage>();

  readonly #served: ServedHandlers | undefined;

  constructor({ schemas: all, requireNamespaces = false, webhooks, apis }: ClusterOptions) {
    if (!Array.isArray(all) || !all.every((schemas) => Array.isArray(schemas?.resources)))
      throw new TypeError(
        "FakeServer's `schemas` must list the `schemas` of generated fake.ts files",
      );
    if (webhooks && !(webhooks.hooks instanceof Map))
      throw new TypeError('FakeServer\'s `webhooks` must be a Webhooks of "kubeloom/webhook"');
    if (apis && !(apis.served instanceof Map))
      throw new TypeError('FakeServer\'s `apis` must be an Apis of "kubeloom/apiserver"');
    const served = (this.#served =
      apis &&
      new ServedHandlers(apis, {
        logger: createLogger(),
        send: (request, user) => this.turn.run(() => serve(this, request, user)),
        waitFor: (answer) => this.turn.stepAside(answer),
      }));
    const isAggregated = (table: string): boolean => apis?.served.has(table) ?? false;
    const converting = (kind: Kind): Kind => withConversion(kind, webhooks);
    this.catalog = new Catalog([...all.flatMap(kindsOf).map(converting), ...(served?.kinds ?? [])]);
    this.checkNamespace = namespaceLifecycle(this.store, requireNamespaces);
    this.admission = [
      // A pod can be evicted from a namespace that is being deleted.
      {
        mutate: (target, write) => void (target.subresource || this.checkNamespace(target, write)),
      },
      podAdmission(this.store),
      this.authorizer,
      serveCrds(this.catalog, this.store, converting),
      defaultAdmission(this.store),
      ...(webhooks ? [webhookAdmission(webhooks, this, isAggregated)] : []),
      ...(served?.admission ?? []),
      this.#services,
    ];
  }

  storageOf({ table }: Kind): Storage {
    const storage = this.#storages.get(table) ?? this.store.storage(table);
    this.#storages.set(table, storage);
    return storage;
  }

  handlerOf(kind: Kind, route: Route): Handler | undefined {
    const own = this.#served?.handlerOf(kind, route);
    if (own) return own;
    const { table, verbs } = kind;
    const { verb, subresource } = route;
    // Reviews and the like are computed, never stored.
    if (verb === "create" && !verbs.includes("get")) throw notSimulated(table);
    return getField(HANDLERS, `${table}/${subresource}`);
  }

  async columnsOf({ apiVersion, resource }: Kind): Promise<readonly Column[] | undefined> {
    const { BUILT_IN_COLUMNS } = await import("./listen/columns.js");
    return getField(BUILT_IN_COLUMNS, `${apiVersion} ${resource.plural}`);
  }

  /** A 404 whose reason is not `NotFound`, so that no controller takes it for a missing object. */
  notServed(what: string): StatusError {
    const message = `FakeServer does not serve ${what}. Add the schemas of its generated fake.ts, or those of "kubeloom/kubernetes/fake", to the server's \`schemas\`.`;
    return new StatusError(404, "NotServed", message);
  }

  /** The target of the cluster's own writes to an object of a kind that it serves. */
  targetOf(object: UnknownObject, subresource = ""): Target {
    const { name = "", namespace = "" } = object.metadata;
    const kind = this.catalog.of(object) as Kind;
    const request = { api: this, user: CONTROLLER_MANAGER, dryRun: false, warnings: [] };
    return { ...request, kind, namespace, name, subresource };
  }
}
