import type { InformerCache } from "../../../cache/informer-cache.js";
import type { SharedInformer } from "../../../cache/shared-informer.js";
import type { Resource } from "../../../meta/resource.js";
import { withFields } from "../../../util/logger.js";
import type { AddedCluster } from "../../clusters/added-cluster.js";
import { ALL_CLUSTERS } from "../../clusters/cluster.js";
import type { Plan } from "../plan.js";
import { Reads } from "../reads/reads.js";
import { StrayChildren } from "../reads/strays.js";
import { subscribe, type TriggerSink } from "../triggers/subscribe.js";
import type { GeneratedNames } from "../writes/generated-names.js";
import type { WriteSetting } from "../writes/run-writer.js";

/** What a controller brings to each added cluster. */
export interface LinkSetting extends Pick<WriteSetting, "fieldManager" | "ownVersions"> {
  readonly plan: Plan;
  readonly resource: Resource;
  readonly resyncMs: number | undefined;
  sink(): TriggerSink;
  newNames(): GeneratedNames;
}

/** One controller's watches, reads and writes in one added cluster. */
export class Link {
  readonly cluster: AddedCluster;
  readonly reads: Reads;
  readonly writes: WriteSetting;
  readonly #cache: InformerCache;
  readonly #stops: (() => void)[] = [];

  /** `onKindsChange` hears that an optional kind has come or gone. */
  constructor(cluster: AddedCluster, setting: LinkSetting, onKindsChange: () => void) {
    const { name, freshness } = cluster;
    const { plan, resource, resyncMs, fieldManager, ownVersions } = setting;
    const cache = cluster.cache.borrow();
    const logger = withFields(setting.sink().logger, { cluster: name });
    const read: SharedInformer[] = [];
    const watched: SharedInformer[] = [];
    for (const { cluster: where, informerIn, trigger } of plan.elsewhere) {
      if (where !== name && where !== ALL_CLUSTERS) continue;
      const informer = informerIn(cache);
      (trigger ? watched : read).push(informer);
      this.#stops.push(informer.onServedChange(() => onKindsChange()));
      if (!trigger) continue;
      const watch = { ...trigger, informer, cluster: name };
      this.#stops.push(subscribe(watch, resyncMs, setting.sink()).remove);
    }
    const declared = [...new Set([...read, ...watched])];
    // Nothing there can be a child: an owner's reference holds within one cluster.
    const strays = new StrayChildren(resource, [], () => {});
    this.cluster = cluster;
    this.#cache = cache;
    this.reads = new Reads({ cache, declared, freshness, strays, logger });
    this.writes = {
      cluster: name,
      fieldManager,
      watched,
      freshness,
      strays,
      ownVersions,
      names: setting.newNames(),
      updatedParts: new Set(),
    };
  }

  /** Resolves when the informers that only it used have stopped. */
  end(): Promise<void> {
    for (const stop of this.#stops) stop();
    return this.#cache.release();
  }
}
