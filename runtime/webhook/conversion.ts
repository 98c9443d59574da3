import { encodeJson } from "../meta/encode.js";
import { type Fields, isObject } from "../util/json.js";
import type { Logger } from "../util/logger.js";
import type { UnknownObject } from "../meta/object.js";
import { nextTurn } from "../util/pacing.js";
import { apiVersionOf } from "../meta/resource.js";
import { joinKey } from "../meta/keys.js";
import { describeFailure } from "./failure.js";
import type { ConversionHook, Converter } from "./hooks.js";

/** The `request` of a ConversionReview. */
export interface ConversionRequest {
  readonly uid: string;
  readonly desiredAPIVersion: string;
  readonly objects: readonly UnknownObject[];
}

/** How many objects are converted before other reviews get a turn. */
const BATCH = 500;

/** The versions that a hook converts between. */
export function apiVersionsOf({ hub, spokes }: ConversionHook): string[] {
  return [apiVersionOf(hub), ...spokes.keys()];
}

/** Converts through the hub. The converters may edit `object`. */
export function convertObject(
  hook: ConversionHook,
  object: UnknownObject,
  desired: string,
): UnknownObject {
  const { hub, spokes } = hook;
  const hubVersion = apiVersionOf(hub);
  if (object.kind !== hub.kind) throw new TypeError(`this path converts only ${hub.kind} objects`);
  for (const version of [object.apiVersion, desired]) {
    if (version === hubVersion || spokes.has(version)) continue;
    throw new TypeError(`${version} has no converter; these do: ${apiVersionsOf(hook).join(", ")}`);
  }
  if (object.apiVersion === desired) return object;
  const [source, target] = [spokes.get(object.apiVersion), spokes.get(desired)];
  const atHub = source ? step(source.toHub, object, hubVersion) : object;
  return target ? step(target.fromHub, atHub, desired) : atHub;
}

function step(convert: Converter, object: UnknownObject, apiVersion: string): UnknownObject {
  const { kind } = object;
  const metadata: Fields = { ...object.metadata };
  const result = convert(object);
  if (!isObject(result) || result instanceof Promise) {
    // Left alone, a rejection would end the process.
    if (result instanceof Promise) result.catch(() => {});
    throw new TypeError("a converter must return the object, and cannot be async");
  }
  const given = (result.metadata ?? object.metadata ?? {}) as Fields;
  if ("labels" in given) metadata.labels = given.labels;
  if ("annotations" in given) metadata.annotations = given.annotations;
  return { status: object.status, ...result, apiVersion, kind, metadata };
}

/** The JSON text of the converted objects, with commas between them, or else why there are none. */
export type ConversionResult =
  | { readonly objects: string; readonly failure?: undefined }
  | { readonly objects?: undefined; readonly failure: string };

/** Converts the objects of a review. One object's failure fails them all. */
export async function convertAll(
  hook: ConversionHook,
  { uid, desiredAPIVersion, objects }: ConversionRequest,
  logger: Logger,
): Promise<ConversionResult> {
  const texts: string[] = [];
  let current = objects[0];
  try {
    for (let start = 0; start < objects.length; start += BATCH) {
      if (start > 0) await nextTurn();
      const batch = objects.slice(start, start + BATCH);
      const results = batch.map((each) => convertObject(hook, (current = each), desiredAPIVersion));
      try {
        texts.push(encodeJson(results).slice(1, -1));
      } catch (error) {
        // One at a time is slower, but fails at the object, and with a path that starts there.
        for (const [index, result] of results.entries()) {
          current = batch[index];
          encodeJson(result);
        }
        throw error;
      }
    }
  } catch (err) {
    const { namespace, name = "" } = current?.metadata ?? {};
    const what = `${hook.hub.kind} "${joinKey(namespace, name)}" from ${current?.apiVersion} to ${desiredAPIVersion}`;
    logger.error({ webhook: hook.name, uid, err }, `Could not convert ${what}`);
    return { failure: `converting ${what}: ${describeFailure(err, current)}` };
  }
  return { objects: texts.join() };
}
