import type { Connection } from "../client/connection.js";
import { ResourceClient } from "../client/resource-client.js";
import { joinKey } from "../meta/keys.js";
import type { UnknownObject } from "../meta/object.js";
import type { Resource } from "../meta/resource.js";
import { isSecret, withoutStringData } from "../meta/secret.js";
import { deepEqual, isObject } from "../util/json.js";
import type { Crd, CrdVersion } from "./crd.js";
import type { Sourced } from "./load.js";
import { CRD, groupKindOf } from "./order.js";
import { type Failure, failureOf, nameOf } from "./outcome.js";

/** One object of the set, ready to be sent. */
export interface Member extends Sourced {
  readonly groupKind: string;
  readonly resource: Resource;
  /** Where the set brings this object's CRD, the version of it that the object is written in. */
  readonly definition: { readonly name: string; readonly version: CrdVersion } | undefined;
}

type Kind = Pick<Member, "groupKind" | "resource" | "definition">;

/** What tells an object from every other, whichever version it is read in. */
export function identityOf(object: UnknownObject): string {
  const { namespace, name = "" } = object.metadata;
  return `${groupKindOf(object)} ${joinKey(namespace, name)}`;
}

export function clientOf(
  connection: Connection,
  { resource, object }: Pick<Member, "resource" | "object">,
): ResourceClient<UnknownObject> {
  return new ResourceClient(connection, resource, object.metadata.namespace);
}

/**
 * Finds each object's resource and namespace, and writes nothing. The members are in the order
 * given, and an object that is given twice is the same member both times.
 */
export async function plan(
  connection: Connection,
  manifests: readonly Sourced[],
  namespace: string,
): Promise<{ members: Member[]; failures: Failure[] }> {
  const kinds = new Map<string, Promise<Kind>>();
  for (const { object } of manifests)
    for (const [type, kind] of kindsDefinedBy(object)) kinds.set(type, Promise.resolve(kind));
  const discover = async (object: UnknownObject): Promise<Kind> => ({
    groupKind: groupKindOf(object),
    resource: await connection.discovery.resourceFor(object),
    definition: undefined,
  });

  const members: Member[] = [];
  const failures: Failure[] = [];
  const seen = new Map<string, Member>();
  for (const { object: given, place } of manifests) {
    try {
      const type = `${given.apiVersion} ${given.kind}`;
      if (!kinds.has(type)) kinds.set(type, discover(given));
      const kind = await kinds.get(type)!;
      const object = toSend(given, kind.resource, namespace);
      const twin = object.metadata.name ? seen.get(identityOf(object)) : undefined;
      // The second apply would remove the fields that only the first one has.
      if (twin && !deepEqual(twin.object, object))
        throw new Error(`${nameOf(object)} is also given, differently, in ${twin.place()}`);
      const member = twin ?? { ...kind, object, place };
      seen.set(identityOf(object), member);
      members.push(member);
    } catch (error) {
      failures.push(failureOf(given, error, place()));
    }
  }
  return { members, failures };
}

/** A malformed CRD defines nothing here, and the server says what is wrong with it. */
function* kindsDefinedBy(object: UnknownObject): Iterable<[type: string, kind: Kind]> {
  if (groupKindOf(object) !== CRD || !isObject(object.spec)) return;
  const { group, names, scope, versions } = object.spec as Crd["spec"];
  if (!isObject(names) || !Array.isArray(versions)) return;
  const { kind, plural } = names;
  for (const version of versions.filter((each) => each?.served)) {
    const subresources = Object.keys(version.subresources ?? {});
    const resource = { group, version: version.name, kind, plural, scope, subresources };
    const definition = { name: object.metadata.name ?? "", version };
    yield [
      `${group}/${version.name} ${kind}`,
      { groupKind: `${kind}.${group}`, resource, definition },
    ];
  }
}

function toSend(object: UnknownObject, { scope }: Resource, fallback: string): UnknownObject {
  // What `kubectl get` saved from another cluster applies too.
  const {
    uid: _uid,
    resourceVersion: _version,
    managedFields: _fields,
    creationTimestamp: _created,
    generation: _generation,
    namespace,
    ...rest
  } = object.metadata;
  const metadata = scope === "Namespaced" ? { ...rest, namespace: namespace || fallback } : rest;
  // The server would record the keys under `stringData`, and never remove a dropped one from `data`.
  return { ...(isSecret(object) ? withoutStringData(object) : object), metadata };
}
