import { readFile } from "node:fs/promises";
import type * as Valibot from "valibot";
import { messageOf } from "../../util/errors.js";
import { type Fields, isObject } from "../../util/json.js";
import { dnsLabel } from "../../meta/names.js";
import type * as Reading from "../../meta/reading/parse.js";
import { parseSelector } from "../../meta/selectors.js";
import { MAX_SHARDS } from "../shards/shards.js";
import type { ManagerOptions } from "./options.js";

function schemaOf(v: typeof Valibot, hasSettings: boolean): Valibot.GenericSchema<unknown, object> {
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
  const address = { port: whole(0, 65_535, "expected a port number"), host: optional(text) };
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
    health: optional(object(address)),
    metrics: optional(object({ ...address, secure: optional(flag), certDir: optional(text) })),
    events: optional(flag),
    controllers: optional(v.pipe(fields, v.record(v.string(), tuning))),
    cacheSyncTimeoutMs: optional(ms),
    shutdownTimeoutMs: optional(ms),
    ...(hasSettings && { settings: optional(v.unknown()) }),
  });
}

/** Checks an operator's own `settings`. It is a Standard Schema, as those of Zod, Valibot and ArkType are. */
export interface SettingsSchema<Settings> {
  /** The part of the standard that is used. */
  readonly "~standard": {
    readonly validate: (value: unknown) => Verdict<Settings> | Promise<Verdict<Settings>>;
  };
}

type Verdict<Value> =
  { readonly value: Value; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: unknown })[] | undefined;
}

/**
 * Reads a YAML or JSON file of Manager options, and lays it over those from code, setting by
 * setting. An error gives the line of each fault.
 */
export async function loadConfig<Options extends ManagerOptions>(
  path: string,
  defaults: Options,
): Promise<Options> {
  return (await readConfig(path, defaults, undefined)).options;
}

/** @internal Also gives the operator's own section, which only a file that has a schema for it may hold. */
export async function readConfig<Options extends ManagerOptions, Settings>(
  path: string | undefined,
  defaults: Options,
  schema: SettingsSchema<Settings> | undefined,
): Promise<{ options: Options; settings: Settings | undefined }> {
  const document = path === undefined ? undefined : await readDocument(path);
  const faults: string[] = [];
  const note = (issues: readonly Issue[] = [], ...section: string[]): void => {
    for (const { path: steps = [], message } of issues) {
      const below = steps.map((step) => (typeof step === "object" ? step.key : step));
      const keys = [...section, ...below] as (string | number)[];
      faults.push(
        `${document?.placeOf(keys) ?? path ?? "No --config"}: ${keys.join(".")}: ${message}`,
      );
    }
  };
  let config = {};
  if (document) {
    const v = await import("valibot");
    const result = v.safeParse(schemaOf(v, !!schema), document.object, { abortPipeEarly: true });
    note(result.issues);
    if (result.success) config = result.output;
  }
  const section = isObject(document?.object) ? document.object.settings : undefined;
  const verdict = await schema?.["~standard"].validate(section ?? {});
  note(verdict?.issues, "settings");
  if (faults.length > 0 || verdict?.issues) throw new Error(faults.join("\n"));
  const { version: _version, settings: _settings, ...options } = config as Fields;
  return {
    options: (document
      ? overlay(withoutOverruledPlace(defaults, options), options)
      : defaults) as Options,
    settings: verdict?.value,
  };
}

async function readDocument(
  path: string,
): Promise<ReturnType<typeof Reading.parseManifests>[number] | undefined> {
  const [{ parseManifests }, bytes] = await Promise.all([
    import("../../meta/reading/parse.js"),
    readFile(path).catch((cause: unknown) => {
      throw new Error(`Cannot read the config file ${path}: ${messageOf(cause)}`, { cause });
    }),
  ]);
  const [document, second] = parseManifests(bytes, path);
  if (second) throw new Error(`${second.placeOf()}: a config file holds only one document`);
  return document;
}

/** @internal Options that watch only some namespaces, given with commas between them. None changes nothing. */
export function watchingOnly<Options extends ManagerOptions>(options: Options, list = ""): Options {
  const namespace = list.split(",").flatMap((name) => name.trim() || []);
  const wrong = namespace.find((name) => dnsLabel(name).length > 0);
  if (wrong) throw new Error(`--watch-namespaces: "${wrong}" is not the name of a namespace`);
  if (namespace.length === 0) return options;
  const place = { cache: { namespace } };
  return overlay(withoutOverruledPlace(options, place), place) as Options;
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
