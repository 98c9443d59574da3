import { readFile } from "node:fs/promises";
import type * as Valibot from "valibot";
import { messageOf } from "../../util/errors.js";
import { isObject } from "../../util/json.js";
import { parseSelector } from "../../meta/selectors.js";
import { MAX_SHARDS } from "../shards/shards.js";
import type { ManagerOptions } from "./options.js";

function schemaOf(v: typeof Valibot): Valibot.GenericSchema<unknown, { version?: 1 | undefined }> {
  const optional = v.exactOptional;
  // Valibot takes a list for an object.
  const fields = v.custom<Record<string, unknown>>(isObject, "expected an object with fields");
  const object = <T extends Valibot.ObjectEntries>(
    entries: T,
  ): Valibot.GenericSchema<unknown, object> => {
    const known = Object.keys(entries).join(", ");
    const explain = ({ expected }: Valibot.StrictObjectIssue): string =>
      expected === "never" ? `not a setting; the settings here are ${known}` : "missing";
    return v.pipe(
      fields,
      v.strictObject(entries, explain) as Valibot.GenericSchema<Record<string, unknown>>,
    );
  };
  const whole = (least: number, most: number, message: string): Valibot.GenericSchema<number> =>
    v.pipe(
      v.number(({ input }) =>
        /^\d+$/.test(String(input)) ? `${message}, without quotes` : message,
      ),
      v.integer(message),
      v.minValue(least, message),
      v.maxValue(most, message),
    );
  const ms = whole(1, Infinity, "expected a whole number of milliseconds above zero");
  const text = v.pipe(v.string("expected text"), v.nonEmpty("cannot be empty"));
  const flag = v.boolean("expected true or false");
  const selector = v.pipe(
    text,
    v.rawCheck(({ dataset, addIssue }) => {
      try {
        if (dataset.typed) parseSelector(dataset.value);
      } catch (error) {
        addIssue({ message: messageOf(error) });
      }
    }),
  );
  const address = object({
    port: whole(0, 65_535, "expected a port number"),
    host: optional(text),
  });
  const election = object({
    name: optional(text),
    namespace: optional(text),
    leaseDurationMs: optional(ms),
    renewDeadlineMs: optional(ms),
    retryPeriodMs: optional(ms),
    shards: optional(whole(1, MAX_SHARDS, `expected a whole number from 1 to ${MAX_SHARDS}`)),
  });
  const namespaces = v.pipe(v.array(text), v.nonEmpty("cannot be empty"));
  const tuning = object({
    concurrency: optional(whole(1, 10_000, "expected a whole number from 1 to 10,000")),
    timeoutMs: optional(ms),
    backoff: optional(object({ initialMs: ms, maxMs: ms })),
  });
  return object({
    version: optional(v.literal(1, "this release reads only version 1")),
    leaderElection: optional(v.lazy((value) => (isObject(value) ? election : flag))),
    cache: optional(
      object({
        namespace: optional(v.lazy((value) => (Array.isArray(value) ? namespaces : text))),
        namespaceSelector: optional(selector),
        labelSelector: optional(selector),
        resyncMs: optional(whole(0, Infinity, "expected a whole number of milliseconds")),
      }),
    ),
    health: optional(address),
    metrics: optional(address),
    events: optional(flag),
    controllers: optional(v.pipe(fields, v.record(v.string(), tuning))),
    cacheSyncTimeoutMs: optional(ms),
    shutdownTimeoutMs: optional(ms),
  });
}

/**
 * Reads a YAML or JSON file of Manager options, and lays it over those from code, setting by
 * setting. An error gives the line of each fault.
 */
export async function loadConfig<Options extends ManagerOptions>(
  path: string,
  defaults: Options,
): Promise<Options> {
  const [v, { parseManifests }, bytes] = await Promise.all([
    import("valibot"),
    import("../../meta/reading/parse.js"),
    readFile(path).catch((cause: unknown) => {
      throw new Error(`Cannot read the config file ${path}: ${messageOf(cause)}`, { cause });
    }),
  ]);
  const [document, second] = parseManifests(bytes, path);
  if (second) throw new Error(`${second.placeOf()}: a config file holds only one document`);
  if (!document) return defaults;
  const result = v.safeParse(schemaOf(v), document.object, { abortPipeEarly: true });
  if (!result.success) {
    const faults = result.issues.map(({ path: steps = [], message }) => {
      const keys = steps.map(({ key }) => key as string | number);
      return `${document.placeOf(keys)}: ${keys.join(".")}: ${message}`;
    });
    throw new Error(faults.join("\n"));
  }
  const { version: _version, ...config } = result.output;
  return overlay(withoutOverruledPlace(defaults, config), config) as Options;
}

/** `cache.namespace` and `cache.namespaceSelector` answer one question, so either replaces both. */
function withoutOverruledPlace(
  defaults: ManagerOptions,
  { cache }: Partial<ManagerOptions>,
): ManagerOptions {
  if ((cache?.namespace ?? cache?.namespaceSelector) === undefined) return defaults;
  const { namespace: _named, namespaceSelector: _selected, ...rest } = defaults.cache ?? {};
  return { ...defaults, cache: rest };
}

function overlay(base: unknown, over: unknown): unknown {
  // `leaderElection: true` must not move the operator to another Lease than the code names.
  if (over === true && isObject(base)) return base;
  if (!isObject(base) || !isObject(over)) return over;
  const merged = Object.entries(over).map(([key, value]) => [key, overlay(base[key], value)]);
  return { ...base, ...Object.fromEntries(merged) };
}
