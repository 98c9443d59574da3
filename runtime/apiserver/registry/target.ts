import { deepEqual } from "../../util/json.js";
import { joinKey } from "../../meta/keys.js";
import type { UnknownObject } from "../../meta/object.js";
import { notFound, unexplained } from "../status.js";
import { setOf, union } from "../../schema/fields/field-set.js";
import type { Writer } from "./field-manager.js";
import { sorted, stringifyFinal } from "../../schema/json.js";
import type { Catalog } from "../kinds/catalog.js";
import type { Kind } from "../kinds/kind.js";
import { atRevision, type Store } from "../storage/memory.js";

/** One server's state. */
export interface Cluster {
  readonly catalog: Catalog;
  readonly store: Store;
  readonly requireNamespaces: boolean;
}

/** What an operation acts on. Strings are empty where they do not apply. */
export interface Target {
  readonly cluster: Cluster;
  readonly kind: Kind;
  readonly namespace: string;
  readonly name: string;
  readonly subresource: string;
  readonly dryRun: boolean;
  /** Collects the answer's `Warning` headers. */
  readonly warnings: string[];
}

/** etcd's default limit on a request. */
const MAX_OBJECT_BYTES = 1.5 * 2 ** 20;

/** The target of the server's own writes to an object. */
export function targetOf(
  cluster: Cluster,
  kind: Kind,
  { metadata }: Pick<UnknownObject, "metadata">,
): Target {
  const { name = "", namespace = "" } = metadata;
  return { cluster, kind, namespace, name, subresource: "", dryRun: false, warnings: [] };
}

/** The object, at the target's version, if it exists. */
export function find({ cluster, kind, namespace, name }: Target): UnknownObject | undefined {
  const stored = cluster.store.get(kind.table, joinKey(namespace, name));
  return stored && kind.convert(stored);
}

/** The object, at the target's version. Throws a 404. */
export function load(target: Target): UnknownObject {
  const object = find(target);
  if (object) return object;
  throw notFound(target.kind.resource, target.name);
}

/**
 * The server prunes and defaults a custom resource as it reads it from etcd, and tells a change by
 * what is in etcd. The store holds what is read; this holds what was written, where that differs.
 */
const asWritten = new WeakMap<UnknownObject, UnknownObject>();

/** Stores an object unless nothing changed, and returns it as a read would. */
export function save(
  { cluster, kind, namespace, dryRun }: Target,
  object: UnknownObject,
): UnknownObject {
  const { store, catalog } = cluster;
  const key = joinKey(namespace, object.metadata.name ?? "");
  const storage = catalog.storageOf(kind);
  const written = storage.convert(object);
  const next = sorted(storage.type.custom ? storage.type.decode(written) : written);
  const old = store.get(kind.table, key);
  if (dryRun || (old && deepEqual(written, asWritten.get(old) ?? old))) return kind.convert(next);
  const stored = atRevision(next, store.revision + 1);
  if (Buffer.byteLength(stringifyFinal(stored)) > MAX_OBJECT_BYTES) {
    throw unexplained("etcdserver: request is too large");
  }
  store.put(kind.table, key, stored);
  if (storage.type.custom && !deepEqual(written, next))
    asWritten.set(stored, atRevision(written, store.revision));
  return kind.convert(stored);
}

/** Takes an object out of storage. */
export function erase({ cluster, kind, namespace, name, dryRun }: Target): void {
  if (!dryRun) cluster.store.remove(kind.table, joinKey(namespace, name));
}

const STATUS = setOf([["status"]]);
const SPEC = setOf([["spec"]]);

/** A field manager that writes through the target's endpoint. */
export function writerFor({ cluster, kind, subresource }: Target, manager: string): Writer {
  const { type, strategy, resource } = kind;
  let ignored = kind.has("status") ? STATUS : undefined;
  if (subresource === "status" || subresource === "approval") {
    ignored = union(
      SPEC,
      setOf((strategy.metadataFixedInStatus ?? []).map((name) => ["metadata", name])),
    );
  }
  return {
    type,
    manager,
    subresource,
    ignored,
    nodeAt: (apiVersion) =>
      type.custom ? cluster.catalog.byPlural(apiVersion, resource.plural)?.type.node : undefined,
  };
}
