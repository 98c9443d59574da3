import { hasManagedFields, managedFieldsOf } from "../../../cache/managed-fields.js";
import { retryOnConflict } from "../../../client/retry-on-conflict.js";
import { keyOf } from "../../../meta/keys.js";
import type { KubernetesObject } from "../../../meta/object.js";
import type { Resource } from "../../../meta/resource.js";
import type { Apply, Cached } from "../../../meta/views.js";
import type { FieldSet } from "../../../schema/fields/field-set.js";
import { isApiError } from "../../../transport/api-error.js";
import { deepEqual } from "../../../util/json.js";
import { isControlledBy } from "../../owners.js";
import type { ObjectScope } from "../scope.js";
import { Child, childId, ownerOnServer } from "./child.js";
import { createManager } from "./create-owned.js";
import { kindAndKey } from "../kind-and-key.js";

/** The children that one call of a reconciler has asked for, and the pruning of the rest. */
export class Children {
  readonly #scope: ObjectScope;
  readonly #asked = new Set<string>();
  #underWay = 0;
  readonly #onIdle: (() => void)[] = [];
  #failed: boolean;

  constructor(scope: ObjectScope) {
    this.#scope = scope;
    this.#failed = scope.afterFailure;
  }

  /** Notes that a child is wanted, and whether `write` could bring that about. */
  async ask(
    resource: Resource,
    object: Apply<KubernetesObject>,
    write: (child: Child) => Promise<Cached>,
  ): Promise<Cached> {
    this.#underWay++;
    try {
      const child = new Child(this.#scope, resource, object);
      this.#asked.add(child.id);
      return await write(child);
    } catch (error) {
      this.#failed = true;
      throw this.#scope.told().explain(resource, error);
    } finally {
      if (--this.#underWay === 0 && this.#onIdle.length > 0)
        for (const wake of this.#onIdle.splice(0)) wake();
    }
  }

  /** Deletes what this controller made for the owner and did not ask for now. It gives what it deleted. */
  async prune(kinds: readonly Resource[]): Promise<Cached[]> {
    const { controller, object: owner, signal, logger } = this.#scope;
    // Each deletion is guarded by the version, so a list that is out of date does no harm.
    const surplus: [Resource, Cached][] = [];
    for (const resource of kinds.length > 0 ? kinds : controller.ownedKinds) {
      if (controller.kinds.isOptional(resource) && !this.#scope.told().mayPrune(resource)) continue;
      for (const child of await controller.reads.listOwned(resource, owner, signal, true))
        surplus.push([resource, child]);
    }
    while (this.#underWay > 0) await new Promise<void>((wake) => this.#onIdle.push(wake));
    // What failed may have been meant to replace one of these.
    if (this.#failed) return [];

    let confirmed: Promise<boolean> | undefined;
    const pruned: Cached[] = [];
    for (const [resource, listed] of surplus) {
      if (this.#asked.has(childId(resource, keyOf(listed)))) continue;
      const { namespace, name } = listed.metadata;
      const find = (): Promise<Cached | undefined> =>
        controller.reads.find(resource, { namespace, name }, signal);
      // A transform may have dropped the record of who made it.
      let known = hasManagedFields(listed.metadata) ? listed : undefined;
      const attempt = async (): Promise<void> => {
        const child = known ?? (await find());
        known = undefined;
        if (!child || !this.#isOursAlone(child)) return;
        if (!(await (confirmed ??= this.#ownerIsUnchanged()))) return;
        if (!(await this.#delete(resource, child))) return;
        logger.info({ object: kindAndKey(child) }, `Pruned ${kindAndKey(child)}`);
        pruned.push(child);
      };
      await retryOnConflict(attempt, { signal });
    }
    return pruned;
  }

  /** Whoever set the owner's reference made the child. Two controllers of one owner can share a child. */
  #isOursAlone(child: Cached): boolean {
    const { object: owner, controller } = this.#scope;
    if (!isControlledBy(child, owner) || child.metadata.deletionTimestamp) return false;
    const reference = `k:${JSON.stringify({ uid: owner.metadata.uid })}`;
    const makers = managedFieldsOf(child.metadata).filter(
      ({ fieldsV1 }) => (fieldsV1 as FieldSet)?.["f:metadata"]?.["f:ownerReferences"]?.[reference],
    );
    const { fieldManager } = controller;
    const appliers = makers.filter(({ operation }) => operation === "Apply");
    return appliers.length > 0
      ? appliers.every(({ manager }) => manager === fieldManager)
      : makers.some(({ manager }) => manager === createManager(fieldManager));
  }

  /** A newer spec, whose event has yet to come, may want the very child that this one does not. */
  async #ownerIsUnchanged(): Promise<boolean> {
    const before = this.#scope.object;
    const now = await ownerOnServer(this.#scope);
    if (!now || now.metadata.deletionTimestamp !== before.metadata.deletionTimestamp) return false;
    const [was, is] = [before.metadata, now.metadata];
    if (was.resourceVersion === is.resourceVersion) return true;
    if (is.generation !== undefined && was.generation === is.generation) return true;
    // Some kinds have no generation, and in some a status raises it.
    const rest = { metadata: 0, status: 0 };
    return deepEqual({ ...before, ...rest }, { ...now, ...rest });
  }

  async #delete(resource: Resource, { metadata }: Cached): Promise<boolean> {
    const { name, namespace, uid, resourceVersion } = metadata;
    const client = this.#scope.client(resource, namespace);
    try {
      // A Job would otherwise leave its pods behind.
      const propagationPolicy = "Background";
      await client.delete(name, { preconditions: { uid, resourceVersion }, propagationPolicy });
      return true;
    } catch (error) {
      if (!isApiError(error, "NotFound")) throw error;
      return false;
    }
  }
}
