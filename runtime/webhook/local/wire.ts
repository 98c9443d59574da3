import { encodeJson } from "../../meta/encode.js";
import type { UnknownObject } from "../../meta/object.js";
import { convertObject } from "../conversion.js";
import { decodeReview } from "../decode.js";
import type { ConversionHook } from "../hooks.js";
import type { Webhooks } from "../webhooks.js";

/** A copy of a value, as it would come out at the other end of a connection. */
export function sent<T>(value: T): T {
  return decodeReview(encodeJson(value)) as T;
}

/** The conversion webhook of an object's kind, if there is one. */
export function conversionOf(
  webhooks: Webhooks,
  { apiVersion, kind }: Pick<UnknownObject, "apiVersion" | "kind">,
): ConversionHook | undefined {
  return [...webhooks.hooks.values()].find(
    (hook): hook is ConversionHook =>
      hook.type === "conversion" &&
      hook.hub.kind === kind &&
      apiVersion.startsWith(`${hook.hub.group}/`),
  );
}

/** A copy of an object at another version. Without a webhook only `apiVersion` changes, as on a server. */
export function converted(
  webhooks: Webhooks,
  object: UnknownObject,
  apiVersion: string,
): UnknownObject {
  const hook = conversionOf(webhooks, object);
  return sent(hook ? convertObject(hook, sent(object), apiVersion) : { ...object, apiVersion });
}
