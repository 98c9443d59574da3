import type { Admission } from "../../../apiserver/api.js";
import { HookAdmission } from "../../../apiserver/hooks/admission.js";
import { forbidden } from "../../../apiserver/status.js";
import type { MemoryStore } from "../../../apiserver/storage/memory.js";
import type { ObjectMeta } from "../../../meta/object.js";
import { createLogger } from "../../../util/logger.js";
import { inSelectedNamespace } from "../../../webhook/local/matching.js";
import type { Webhooks } from "../../../webhook/webhooks.js";
import type { Turn } from "../turn.js";

/** Puts a fake's writes before webhooks, as a cluster would under their configuration. */
export function webhookAdmission(
  webhooks: Webhooks,
  { store, turn }: { store: MemoryStore; turn: Turn },
  isAggregated: (table: string) => boolean,
): Admission {
  // A namespace that has no object has the label that every namespace gets.
  const labelsOf = (name: string): ObjectMeta["labels"] =>
    store.get("namespaces", name)?.metadata.labels ?? { "kubernetes.io/metadata.name": name };
  return new HookAdmission(webhooks, {
    logger: createLogger(),
    waitFor: (answer) => turn.stepAside(answer),
    async sends({ kind }, hook, request) {
      if (isAggregated(kind.table) || !inSelectedNamespace(hook, request, labelsOf)) return false;
      const { matchConditions, failurePolicy } = hook.settings;
      if (!matchConditions?.length) return true;
      const { meetsConditions } = await import("./conditions.js");
      const outcome = meetsConditions(matchConditions, request);
      if (typeof outcome === "boolean") return outcome;
      if (failurePolicy === "Ignore") return false;
      throw forbidden(kind.resource, request.name ?? "", outcome.failure);
    },
  });
}
