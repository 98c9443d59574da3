import type { Kind } from "../kinds/kind.js";
import { unexplained } from "../status.js";
import { joinKey } from "../../meta/keys.js";
import { describeFailure } from "../../webhook/failure.js";
import type { Webhooks } from "../../webhook/webhooks.js";
import { conversionOf, converted } from "../../webhook/local/wire.js";

/** A kind that converts through its webhook, if it has one. */
export function withConversion(kind: Kind, webhooks: Webhooks | undefined): Kind {
  const { apiVersion, resource, source } = kind;
  if (!webhooks || !source.custom || !conversionOf(webhooks, { apiVersion, kind: resource.kind }))
    return kind;
  return kind.with({
    convert(object) {
      try {
        return converted(webhooks, object, apiVersion);
      } catch (error) {
        const key = joinKey(object.metadata?.namespace, object.metadata?.name ?? "");
        const what = `${resource.kind} "${key}" from ${object.apiVersion} to ${apiVersion}`;
        throw unexplained(
          `conversion webhook for ${object.apiVersion}, Kind=${resource.kind} failed: converting ${what}: ${describeFailure(error, object)}`,
        );
      }
    },
  });
}
