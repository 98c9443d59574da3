import type { Index } from "../../cache/informer.js";
import type { InformerCache } from "../../cache/informer-cache.js";
import type { SharedInformer } from "../../cache/shared-informer.js";
import type { Resource } from "../../meta/resource.js";
import type { Stored } from "../../meta/views.js";
import { controllerOf } from "../owners.js";
import { isSameResource } from "./lookup.js";

/** Chooses the informer behind a controller's cached reads of each kind. */
export class Readers {
  readonly #cache: InformerCache;
  readonly #declared: readonly SharedInformer[];
  readonly #indexes = new Map<SharedInformer, Index<Stored>>();

  /** Of several informers of one kind, the first is read. */
  constructor(cache: InformerCache, declared: readonly SharedInformer[]) {
    this.#cache = cache;
    this.#declared = declared.filter(({ scope }) => !scope.metadataOnly);
  }

  declared(resource: Resource): SharedInformer | undefined {
    return this.#declared.find(
      (each) =>
        isSameResource(each.resource, resource) && each.resource.version === resource.version,
    );
  }

  /** A kind that was not declared gets the cache's default informer, which may have to start now. */
  of(resource: Resource): SharedInformer {
    return this.declared(resource) ?? this.#cache.shared(resource);
  }

  /** An informer's objects by the uid of their controller. */
  byController(informer: SharedInformer): Index<Stored> {
    let index = this.#indexes.get(informer);
    if (!index)
      this.#indexes.set(informer, (index = informer.addIndex((each) => controllerOf(each)?.uid)));
    return index;
  }
}
