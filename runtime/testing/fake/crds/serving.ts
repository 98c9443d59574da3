import type { Admission } from "../../../apiserver/api.js";
import type { Catalog } from "../../../apiserver/kinds/catalog.js";
import { Kind } from "../../../apiserver/kinds/kind.js";
import { customStrategy } from "../../../apiserver/kinds/strategy.js";
import { forbidden } from "../../../apiserver/status.js";
import type { MemoryStore } from "../../../apiserver/storage/memory.js";
import { resourceSchemaOf } from "../../../manifests/crd-resources.js";
import { deepEqual } from "../../../util/json.js";
import { CRD_TABLE, isEstablished, type StoredCrd } from "./definition.js";

/** Every CRD in a store. */
export function crdsIn(store: MemoryStore): StoredCrd[] {
  return store.snapshot(CRD_TABLE).map(([, crd]) => crd as StoredCrd);
}

/** Whether a CRD has a built-in kind's name. The built-in kind is served, and keeps its objects. */
export function isShadowed(catalog: Catalog, name: string): boolean {
  return catalog.kinds.some(({ table, source }) => table === name && !source.custom);
}

function servedSpec(crd: StoredCrd | undefined): StoredCrd["spec"] | undefined {
  return crd && isEstablished(crd) ? { ...crd.spec, names: crd.status.acceptedNames } : undefined;
}

/** Keeps a catalog serving the established CRDs in a store. The result refuses new objects of a deleted CRD. */
export function serveCrds(
  catalog: Catalog,
  store: MemoryStore,
  adapt: (kind: Kind) => Kind,
): Admission {
  store.listeners.add((change) => {
    if (change?.table !== CRD_TABLE || isShadowed(catalog, change.key)) return;
    const [before, spec] = [change.before, change.after].map((crd) => servedSpec(crd as StoredCrd));
    if (deepEqual(before, spec)) return;
    catalog.remove(change.key);
    for (const version of spec?.versions ?? []) {
      const source = resourceSchemaOf(spec as StoredCrd["spec"], version);
      catalog.add(adapt(new Kind(source, {}, customStrategy)), version.served);
    }
  });
  return {
    mutate({ kind }, { operation, object }) {
      if (operation !== "CREATE" || !kind.source.custom) return;
      if (!store.get(CRD_TABLE, kind.table)?.metadata.deletionTimestamp) return;
      const why = "create not allowed while custom resource definition is terminating";
      throw forbidden(kind.resource, object?.metadata.name ?? "", why);
    },
  };
}
