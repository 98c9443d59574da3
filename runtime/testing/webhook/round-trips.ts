import { AssertionError } from "node:assert";
import { inspect } from "node:util";
import { messageOf } from "../../util/errors.js";
import { fieldPath, type Fields, getField, isObject } from "../../util/json.js";
import type { KubernetesObject, UnknownObject } from "../../meta/object.js";
import { apiVersionOf } from "../../meta/resource.js";
import type { JsonSchema, Schemas } from "../../meta/schema.js";
import type { DeepReadonly } from "../../meta/views.js";
import { apiVersionsOf } from "../../webhook/conversion.js";
import type { Steps } from "../../webhook/place.js";
import type { Webhooks } from "../../webhook/webhooks.js";
import { prune, withDefaults } from "../../schema/structural.js";
import { conversionOf, converted, sent } from "../../webhook/local/wire.js";

/** What `checkRoundTrips` checks. */
export interface RoundTripOptions<T> {
  /** From the generated `fake.ts`. A field that a version's schema lacks is lost, as on a server. */
  readonly schemas: Schemas;
  /** Samples at any versions. Only the fields that they set are checked. */
  readonly objects: readonly T[];
}

const MAX_REPORTED = 20;

/**
 * Takes each object to every other version and back, and throws with each field that was lost or
 * changed. It also throws if a converter fails on an object that lacks a field, required or not,
 * because server-side apply sends such objects.
 */
export function checkRoundTrips<T extends DeepReadonly<KubernetesObject>>(
  webhooks: Webhooks,
  { schemas, objects }: RoundTripOptions<T>,
): void {
  if (objects.length === 0) throw new TypeError("checkRoundTrips needs at least one object");
  const faults = objects.flatMap((object, index) =>
    [...faultsOf(webhooks, schemas, object as unknown as UnknownObject)].map(
      (fault) => `${object.kind} ${object.metadata?.name ?? `number ${index + 1}`}, ${fault}`,
    ),
  );
  if (faults.length === 0) return;
  const lines = faults.slice(0, MAX_REPORTED);
  if (faults.length > MAX_REPORTED) lines.push(`and ${faults.length - MAX_REPORTED} more`);
  throw new AssertionError({ message: ["Conversion is not safe:", ...lines].join("\n  ") });
}

function* faultsOf(webhooks: Webhooks, schemas: Schemas, given: UnknownObject): Iterable<string> {
  const { apiVersion: home, kind } = given;
  const hook = conversionOf(webhooks, given);
  if (!hook) throw new TypeError(`No conversion is registered for ${home} ${kind}`);

  const schemaOf = new Map<string, JsonSchema>();
  for (const { resource, schema } of schemas.resources) {
    if (resource.group === hook.hub.group && resource.kind === kind) {
      schemaOf.set(apiVersionOf(resource), schema);
    }
  }
  if (schemaOf.size === 0) throw new TypeError(`\`schemas\` does not describe ${kind}`);
  const stored = (object: UnknownObject, unknown: string[] = []): UnknownObject => {
    // A version that is not served has no generated schema.
    const schema = schemaOf.get(object.apiVersion);
    return schema
      ? (withDefaults(prune(object, schema, unknown), schema) as UnknownObject)
      : object;
  };

  const unknown: string[] = [];
  const original = stored(sent(given), unknown);
  for (const path of unknown) yield `${path} is not in the schema of ${home}`;

  for (const away of new Set([...schemaOf.keys(), ...apiVersionsOf(hook)])) {
    if (away === home) continue;
    const trip = [home, away].map((each) => each.slice(each.indexOf("/") + 1)).join(" to ");
    try {
      const back = stored(converted(webhooks, stored(converted(webhooks, original, away)), home));
      for (const change of changes(original, back, [])) yield `${trip} and back: ${change}`;
    } catch (error) {
      yield `${trip} and back: ${messageOf(error)}`;
      continue;
    }
    const { apiVersion: _version, kind: _kind, metadata, ...content } = original;
    for (const [steps, part] of withoutOneField(content)) {
      try {
        converted(webhooks, { ...(part as Fields), apiVersion: home, kind, metadata }, away);
      } catch (error) {
        yield `${trip} without ${fieldPath(steps)}, as server-side apply may send it: ${messageOf(error)}`;
      }
    }
  }
}

function* changes(before: unknown, after: unknown, steps: Steps): Iterable<string> {
  if (before === after) return;
  if (isObject(before) && isObject(after)) {
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      const [was, is] = [getField(before, key), getField(after, key)];
      // The server drops empty labels and annotations.
      const isEmpty = (value: unknown): boolean => Object.keys(value ?? {}).length === 0;
      const isMap = steps.join() === "metadata" && (key === "labels" || key === "annotations");
      if (!(isMap && isEmpty(was) && isEmpty(is))) yield* changes(was, is, [...steps, key]);
    }
  } else if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    for (const [index, item] of before.entries())
      yield* changes(item, after[index], [...steps, index]);
  } else {
    const show = (value: unknown): string =>
      value === undefined ? "absent" : inspect(value, { breakLength: Infinity });
    yield `${fieldPath(steps)} was ${show(before)} and is ${show(after)}`;
  }
}

/** A value less one field, for each field outside lists. */
function* withoutOneField(value: unknown): Iterable<[Steps, unknown]> {
  if (!isObject(value)) return;
  for (const [key, field] of Object.entries(value)) {
    yield [[key], { ...value, [key]: undefined }];
    for (const [steps, part] of withoutOneField(field))
      yield [[key, ...steps], { ...value, [key]: part }];
  }
}
