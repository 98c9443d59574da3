import { dnsSubdomain } from "../meta/names.js";
import { apiVersionOf, type ObjectOf, qualifiedName, type Resource } from "../meta/resource.js";
import { checkOptions } from "../util/options.js";
import type { Spokes } from "./spoke.js";
import type { AdmissionHook, AdmissionRule, ConversionHook, Hook } from "./hooks.js";
import {
  type DefaultOptions,
  RAW_OPTIONS,
  type RawOptions,
  RULE_FIELDS,
  TYPED_OPTIONS,
  type ValidateOptions,
} from "./options.js";
import type { Defaulter, Operation, RawHandler, Validator } from "./review.js";

const DEFAULT_TIMEOUT_SECONDS = 10;
const MAX_TIMEOUT_SECONDS = 30;
const OPERATIONS = { create: "CREATE", update: "UPDATE", delete: "DELETE" } as const;

/** An operator's admission and conversion handlers. A `WebhookServer` serves them. */
export class Webhooks {
  readonly #hooks = new Map<string, Hook>();

  /** Options belong to each registration. */
  constructor(...unexpected: never[]) {
    if (unexpected.length > 0)
      throw new TypeError("Webhooks has no options: give them to each registration");
  }

  /** @internal What is registered, by path. */
  get hooks(): ReadonlyMap<string, Hook> {
    return this.#hooks;
  }

  /** Fills in or edits objects of a kind. It runs before the schema is checked, so any field may be absent. */
  default<R extends Resource>(
    resource: R,
    defaulter: Defaulter<ObjectOf<R>>,
    options: DefaultOptions = {},
  ): this {
    return this.#addTyped("default", resource, defaulter, options);
  }

  /** Judges objects of a kind, after defaulting and the schema's checks. */
  validate<R extends Resource>(
    resource: R,
    validator: Validator<ObjectOf<R>>,
    options: ValidateOptions = {},
  ): this {
    return this.#addTyped("validate", resource, validator, options);
  }

  /** Handles whatever some rules match: several kinds, `scale`, `pods/exec`. */
  raw(options: RawOptions, handle: RawHandler): this {
    checkOptions("A raw webhook", options, RAW_OPTIONS);
    const { name, rules, mutating = false, reviewFinalizerRemoval = false, ...given } = options;
    const settings = { ...given, timeoutSeconds: given.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS };
    const hook = { name, rules, mutating, reviewFinalizerRemoval, settings, handle };
    const fault = faultIn(hook);
    if (fault) throw new TypeError(`The webhook ${JSON.stringify(name)} ${fault}`);
    for (const rule of rules) checkOptions(`A rule of ${name}`, rule, RULE_FIELDS);
    return this.#add({ type: "admission", ...hook }, "give one of them another `name`");
  }

  /** Converts between the versions of a custom resource, all by way of `hub`. */
  convert<R extends Resource>(hub: R, spokes: NoInfer<Spokes<R>>): this {
    const name = `convert.${qualifiedName(hub)}`;
    const entries = Object.entries(spokes as object).map(([version, spoke]) => {
      if (version === hub.version) throw new TypeError(`${name}: ${version} is the hub itself`);
      if (typeof spoke?.toHub !== "function" || typeof spoke.fromHub !== "function") {
        throw new TypeError(`${name}: ${version} needs the functions toHub and fromHub`);
      }
      return [apiVersionOf({ group: hub.group, version }), spoke] as const;
    });
    const hook: ConversionHook = { type: "conversion", name, hub, spokes: new Map(entries) };
    return this.#add(hook, "one call takes all versions");
  }

  #addTyped(
    verb: "default" | "validate",
    resource: Resource,
    given: object,
    chosen: DefaultOptions,
  ): this {
    const { group, version, kind, plural } = resource;
    const usualName = `${verb}.${version}.${qualifiedName(resource)}`;
    checkOptions(`The webhook ${usualName}`, chosen, TYPED_OPTIONS);
    const { name = usualName, subresources = [], ...options } = chosen;
    if (subresources.includes("scale")) {
      throw new TypeError(`${name}: the body of scale is not a ${kind}; use raw() for it`);
    }
    const handlers = handlersByOperation(name, verb, given);
    const rule: AdmissionRule = {
      apiGroups: [group],
      apiVersions: [version],
      resources: [plural, ...subresources.map((each) => `${plural}/${each}`)],
      operations: [...handlers.keys()],
    };
    const mutating = verb === "default";
    return this.raw({ ...options, name, mutating, rules: [rule] }, (object, review) => {
      const { kind: sent, operation } = review.request;
      if (sent.kind !== kind || sent.version !== version || (sent.group ?? "") !== group) {
        const got = `${apiVersionOf(sent)} ${sent.kind}`;
        return review.deny(`it takes ${apiVersionOf(resource)} ${kind}, but was sent ${got}`);
      }
      return handlers.get(operation)?.(object ?? (review.previous as typeof object), review);
    });
  }

  #add(hook: Hook, remedy: string): this {
    const path = `/${hook.name}`;
    if (this.#hooks.has(path)) throw new TypeError(`${hook.name} is registered twice: ${remedy}`);
    this.#hooks.set(path, hook);
    return this;
  }
}

function handlersByOperation(
  name: string,
  verb: "default" | "validate",
  given: object,
): Map<Operation, RawHandler> {
  const known: (keyof typeof OPERATIONS)[] = ["create", "update"];
  if (verb === "validate") known.push("delete");
  const methods = (typeof given === "function" ? { create: given, update: given } : given) as {
    [name: string]: RawHandler | undefined;
  };
  const handlers = new Map<Operation, RawHandler>();
  for (const method of known) {
    // Bound, so that the handlers can be the methods of a class.
    const handler = methods[method]?.bind(given);
    if (handler) handlers.set(OPERATIONS[method], handler);
  }
  if (handlers.size === 0) throw new TypeError(`${name} needs a handler for: ${known.join(", ")}`);
  // A misspelt operation would go unchecked. A class is free to have other methods.
  if (Object.getPrototypeOf(methods) === Object.prototype) {
    const stray = Object.keys(methods).find(
      (each) => typeof methods[each] === "function" && !known.includes(each as never),
    );
    if (stray) throw new TypeError(`${name} cannot handle "${stray}", only: ${known.join(", ")}`);
  }
  return handlers;
}

function faultIn({
  name,
  rules,
  mutating,
  settings,
}: Omit<AdmissionHook, "type">): string | undefined {
  const { timeoutSeconds: seconds, reinvocationPolicy } = settings;
  if (!dnsSubdomain.pattern.test(name) || name.split(".").length < 3)
    return "needs a name like pods.example.com, of 3 labels or more";
  if (!rules?.length) return "needs at least one rule";
  if (reinvocationPolicy && !mutating) return "has a reinvocationPolicy, but is not mutating";
  if (!Number.isInteger(seconds) || seconds < 1 || seconds > MAX_TIMEOUT_SECONDS) {
    return `needs a whole timeoutSeconds from 1 to ${MAX_TIMEOUT_SECONDS}, not ${seconds}`;
  }
  return undefined;
}
