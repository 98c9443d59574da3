import type { Target } from "../../../apiserver/api.js";
import { recordUpdate } from "../../../apiserver/registry/field-manager.js";
import { wholeObject } from "../../../apiserver/registry/projection.js";
import { load } from "../../../apiserver/registry/stored.js";
import { updateObject } from "../../../apiserver/registry/update.js";
import type { TableChange } from "../../../apiserver/storage/memory.js";
import { withValueAt } from "../../../schema/json.js";

/** One of the cluster's own controllers. Requests are served only while it waits for a webhook. */
export interface ClusterController {
  /** It acts on seeds too, which the others take as they are. */
  readonly seesSeeds?: boolean;
  /** Sees every write, and calls `enqueue` with the ids of what needs a look. */
  observe(change: TableChange, enqueue: (id: string) => void): void;
  /** It is run again after a write that lost a race or was refused. */
  sync(id: string): Promise<void>;
}

/** Changes one field of an object, as the controller manager unless another is named. */
export async function edit(
  target: Target,
  path: readonly string[],
  value: unknown,
  manager = "kube-controller-manager",
): Promise<void> {
  const projection = wholeObject(target);
  const writer = projection.writer(manager);
  await updateObject(target, projection, await load(target), (live) =>
    recordUpdate(writer, live, projection.type.decode(withValueAt(live, path, value))),
  );
}
