import { createHash } from "node:crypto";
import type { Connection } from "../client/connection.js";
import { ResourceClient } from "../client/resource-client.js";
import type { UnknownObject } from "../meta/object.js";
import { apiVersionOf, groupOf, qualifiedName, type Resource } from "../meta/resource.js";
import { type Fields, getField } from "../util/json.js";
import { inParallel } from "../util/parallel.js";
import { CRD, groupKindOf } from "./order.js";
import { clientOf, identityOf, type Member } from "./plan.js";

const ID = "applyset.kubernetes.io/id";
const PART_OF = "applyset.kubernetes.io/part-of";
const TOOLING = "applyset.kubernetes.io/tooling";
const KINDS = "applyset.kubernetes.io/contains-group-kinds";
const NAMESPACES = "applyset.kubernetes.io/additional-namespaces";
/** What kubectl 1.27 and 1.28 wrote in place of `KINDS`. */
const RESOURCES = "applyset.kubernetes.io/contains-group-resources";

/** kubectl refuses a set whose tool has another name. The version says whose conventions these are, and who wrote. */
const OWN_TOOLING = "kubectl/v1.34.0+kubeloom";
const PARENT_MANAGER = "kubectl-applyset";
const LISTS_AT_ONCE = 8;

/** Where the members of a set may be. */
interface Extent {
  readonly kinds: ReadonlySet<string>;
  readonly namespaces: ReadonlySet<string>;
}

/** An object that carries a set's label, and is no longer among its manifests. */
export type Leftover = Pick<Member, "object" | "resource" | "groupKind">;

/** The record of which objects were applied together, kept on a parent object as kubectl keeps it. */
export class ApplySet {
  readonly parent: UnknownObject;
  readonly #connection: Connection;
  readonly #client: ResourceClient<UnknownObject>;
  readonly #name: string;
  readonly #namespace: string;
  readonly #id: string;
  #recorded: Extent = { kinds: new Set(), namespaces: new Set() };

  /** `reference` is a Secret's name, or `configmaps/NAME`. */
  constructor(connection: Connection, reference: string, namespace: string) {
    const [, type = "secret", name] = /^(?:(secret|configmap)s?\/)?([^/]+)$/.exec(reference) ?? [];
    if (typeof reference !== "string" || !name)
      throw new TypeError(`applySet must be NAME or configmaps/NAME, not "${reference}"`);
    const kind = type === "secret" ? "Secret" : "ConfigMap";
    const resource: Resource = {
      group: "",
      version: "v1",
      kind,
      plural: `${type}s`,
      scope: "Namespaced",
    };
    const hash = createHash("sha256").update(`${name}.${namespace}.${kind}.`).digest("base64url");
    this.parent = { apiVersion: "v1", kind, metadata: { name, namespace } };
    this.#connection = connection;
    this.#client = clientOf(connection, { resource, object: this.parent });
    this.#name = name;
    this.#namespace = namespace;
    this.#id = `applyset-${hash}-v1`;
  }

  /** An object with the label that makes it a member. */
  label(object: UnknownObject): UnknownObject {
    const labels = { ...object.metadata.labels, [PART_OF]: this.#id };
    return { ...object, metadata: { ...object.metadata, labels } };
  }

  /** Whether another set has an object, and would prune it or take it back. */
  isAnothers({ metadata }: UnknownObject): boolean {
    return (metadata.labels?.[PART_OF] ?? this.#id) !== this.#id;
  }

  /** Reads what earlier runs recorded. It throws if the parent is not this set's to change. */
  async open(members: readonly Member[]): Promise<void> {
    const own = identityOf(this.parent);
    if (members.some(({ object }) => identityOf(object) === own))
      throw new Error("it is among the manifests, so it cannot also record the ApplySet");
    const stored = await this.#client.find(this.#name);
    if (!stored) return;
    const { labels, annotations = {} } = stored.metadata;
    const tooling = annotations[TOOLING];
    if (!tooling || labels?.[ID] !== this.#id)
      throw new Error("it exists, and is not the parent of this ApplySet. Choose another name");
    if (!/^kubectl(\/[^/]*)?$/.test(tooling))
      throw new Error(`this ApplySet is managed by ${tooling}`);

    const listed = (key: string): string[] => annotations[key]?.split(",").filter(Boolean) ?? [];
    const kinds = new Set(listed(KINDS));
    if (RESOURCES in annotations) {
      for (const resource of (await this.#connection.discovery.resources()).resources)
        if (listed(RESOURCES).includes(qualifiedName(resource))) kinds.add(kindOf(resource));
    } else if (!(KINDS in annotations)) throw new Error(`it lacks the annotation ${KINDS}`);
    this.#recorded = { kinds, namespaces: new Set(listed(NAMESPACES)) };
  }

  /** Records where these objects go before they do, so that a run which dies loses track of none. */
  widen(members: readonly Leftover[]): Promise<void> {
    const [old, own] = [this.#recorded, this.#extentOf(members)];
    return this.#record({
      kinds: new Set([...old.kinds, ...own.kinds]),
      namespaces: new Set([...old.namespaces, ...own.namespaces]),
    });
  }

  /** Records that the set now holds only these. */
  narrow(members: readonly Leftover[]): Promise<void> {
    return this.#record(this.#extentOf(members));
  }

  /** The members on the server that are not among the `applied` objects. */
  async leftovers(applied: readonly UnknownObject[], fieldManager: string): Promise<Leftover[]> {
    const identities = new Set(applied.map(identityOf));
    // Two groups can serve the same object, as with Events.
    const uids = new Set(applied.map(({ metadata }) => metadata.uid));
    const namespaces = [...new Set([this.#namespace, ...this.#recorded.namespaces])];
    const lists = (await this.#resources()).flatMap((resource) =>
      (resource.scope === "Cluster" ? [undefined] : namespaces).map((namespace) => ({
        resource,
        client: new ResourceClient<UnknownObject>(this.#connection, resource, namespace),
      })),
    );
    const found: Leftover[] = [];
    await inParallel(lists, LISTS_AT_ONCE, async ({ resource, client }) => {
      for await (const object of client.iterate({ labelSelector: { [PART_OF]: this.#id } })) {
        const { uid, deletionTimestamp } = object.metadata;
        if (identities.has(identityOf(object)) || uids.has(uid) || deletionTimestamp) continue;
        if (!inheritsLabel(object, fieldManager))
          found.push({ object, resource, groupKind: kindOf(resource) });
      }
    });
    return found;
  }

  /** Tells the namespaces and CRDs whose deletion would take a member, or the record, with it. */
  holdersOf(members: readonly Member[]): (leftover: Leftover) => boolean {
    const namespaces = this.#extentOf(members).namespaces;
    const definitions = new Set(members.map(({ resource }) => qualifiedName(resource)));
    return ({ groupKind, object: { metadata } }) => {
      const { name = "" } = metadata;
      if (groupKind === CRD) return definitions.has(name);
      return groupKind === "Namespace" && (name === this.#namespace || namespaces.has(name));
    };
  }

  /** The recorded kinds. One whose CRD is gone has no objects left. */
  async #resources(): Promise<Resource[]> {
    if (this.#recorded.kinds.size === 0) return [];
    const { resources, unavailable } = await this.#connection.discovery.resources();
    return [...this.#recorded.kinds].flatMap((kind) => {
      const resource = resources.find((each) => kindOf(each) === kind);
      const group = kind.split(".").slice(1).join(".");
      const down = unavailable.find((apiVersion) => groupOf(apiVersion) === group);
      if (!resource && down) throw new Error(`${down} is unavailable, so ${kind} cannot be listed`);
      return resource ?? [];
    });
  }

  #extentOf(members: readonly Leftover[]): Extent {
    const namespaces = new Set(members.flatMap(({ object }) => object.metadata.namespace ?? []));
    namespaces.delete(this.#namespace);
    return { kinds: new Set(members.map(({ groupKind }) => groupKind)), namespaces };
  }

  async #record(extent: Extent): Promise<void> {
    const annotations = {
      [TOOLING]: OWN_TOOLING,
      [KINDS]: [...extent.kinds].sort().join(),
      [NAMESPACES]: [...extent.namespaces].sort().join(),
    };
    await this.#client.apply(
      { metadata: { name: this.#name, labels: { [ID]: this.#id }, annotations } },
      { fieldManager: PARENT_MANAGER, force: true },
    );
    this.#recorded = extent;
  }
}

function kindOf(resource: Resource): string {
  return groupKindOf({ apiVersion: apiVersionOf(resource), kind: resource.kind });
}

/** Controllers copy an object's labels to what they make of it, as from a Service to its Endpoints. */
function inheritsLabel({ metadata }: UnknownObject, fieldManager: string): boolean {
  const writers = (metadata.managedFields ?? []).filter(({ fieldsV1 }) => {
    const labels = getField(fieldsV1?.["f:metadata"] as Fields | undefined, "f:labels");
    return getField(labels as Fields | undefined, `f:${PART_OF}`);
  });
  if (writers.some(({ manager }) => manager === fieldManager || manager?.startsWith("kubectl")))
    return false;
  if (metadata.ownerReferences?.length) return true;
  // Whoever else applied the label is taken for an earlier run, under another name.
  return writers.length > 0 && writers.every(({ operation }) => operation !== "Apply");
}
