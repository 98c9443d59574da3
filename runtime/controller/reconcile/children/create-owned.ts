import { retryOnConflict } from "../../../client/retry-on-conflict.js";
import type { Cached } from "../../../meta/views.js";
import { isApiError } from "../../../transport/api-error.js";
import { checkOptions } from "../../../util/options.js";
import type { CreateOwnedOptions } from "../../context.js";
import { controllerOf, controllerReference, isControlledBy } from "../../owners.js";
import { partOf } from "../writes/run-writer.js";
import type { Child } from "./child.js";

/** The manager of what is made once. It is not the controller's own, so that no apply removes those fields. */
export function createManager(fieldManager: string): string {
  return `${fieldManager}/create`;
}

/** Makes a child unless it exists. The server refuses a second create, so no stale cache can replace one. */
export async function createOwned(child: Child, options: CreateOwnedOptions): Promise<Cached> {
  checkOptions("createOwned()", options, { adopt: true });
  const { fields, name, scope } = child;
  const { object: owner, signal } = scope;
  const fieldManager = createManager(scope.controller.fieldManager);
  // What exists is to stay, whichever verb an earlier release made it with.
  scope.controller.updatedParts.add(partOf(child.resource, undefined));
  const cached = await child.peek();
  if (cached && isControlledBy(cached, owner)) return cached;

  const create = async (): Promise<Cached> => {
    child.checkOwnerKeepsChildren();
    const object = { ...fields, metadata: { ...fields.metadata, name } };
    return child.client.create(object, { fieldManager }).catch(async (error: unknown) => {
      const rival = isApiError(error, "AlreadyExists") && (await child.find());
      if (!rival) throw error;
      return rival;
    });
  };

  const settle = async (): Promise<Cached> => {
    const current = (await child.find()) ?? (await create());
    if (isControlledBy(current, owner)) return current;
    if (controllerOf(current)) throw child.notOwned(current);
    if (!options.adopt) return child.awaitChange(current);
    await child.checkAdoptable(current);
    const { resourceVersion, ownerReferences: all = [] } = current.metadata;
    const others = all.filter(({ uid }) => uid !== owner.metadata.uid);
    const ownerReferences = [...others, controllerReference(owner)];
    return child.client.patch(
      name,
      { metadata: { resourceVersion, ownerReferences } },
      { fieldManager },
    );
  };
  return retryOnConflict(settle, { signal });
}
