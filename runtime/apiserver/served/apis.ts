import type { Crd } from "../../manifests/crd.js";
import { dnsLabel } from "../../meta/names.js";
import { InputError } from "../../meta/reading/error.js";
import { qualifiedName, type Resource, type Verb } from "../../meta/resource.js";
import type { ResourceSchema, Schemas } from "../../meta/schema.js";
import { checkOptions } from "../../util/options.js";
import { Webhooks } from "../../webhook/webhooks.js";
import { withConversion } from "../hooks/conversion.js";
import { ALL_VERBS, Kind } from "../kinds/kind.js";
import { customStrategy } from "../kinds/strategy.js";
import type { ComputedKind, StoredKind } from "./options.js";

/** @internal One resource, at all its versions. */
export interface Served {
  /** The version whose objects its handlers take and give. */
  readonly hub: Kind;
  readonly kinds: readonly Kind[];
  readonly options: StoredKind<Resource> | ComputedKind<Resource>;
}

const COMMON = { subresources: true, convert: true } as const;
const STORED = { ...COMMON, storage: true, default: true, validate: true } as const;
const COMPUTED = { ...COMMON, get: true, list: true } as const;
const STORAGE_METHODS = ["revision", "get", "list", "write", "watch"] as const;

/** The kinds of an extension API, and where their objects come from. An `ApiServer` serves them. */
export class Apis {
  readonly #sources: readonly ResourceSchema[];
  /** @internal By qualified name. */
  readonly served = new Map<string, Served>();
  /** @internal The kinds' own defaulters, validators and converters. */
  readonly hooks = new Webhooks();

  /** Takes the `schemas` of one generated `fake.ts` or `schemas.ts`, or of several. */
  constructor(schemas: Schemas | readonly Schemas[]) {
    const all = [schemas].flat();
    if (!all.every((each) => Array.isArray(each?.resources)))
      throw new TypeError("Apis takes the `schemas` of generated fake.ts files");
    this.#sources = all.flatMap(({ resources }) => resources);
  }

  /** Serves a kind at every version that the schemas have. Handlers work at the version of `resource`. */
  serve<R extends Resource>(resource: R, options: NoInfer<StoredKind<R> | ComputedKind<R>>): this {
    const name = qualifiedName(resource);
    const given = options as unknown as Served["options"];
    checkServed(name, given);
    if (this.served.has(name))
      throw new TypeError(`${name} is served twice: one call serves all its versions`);
    for (const [other, { options }] of this.served)
      if (given.storage && given.storage === options.storage)
        throw new TypeError(`${name} and ${other} have the same storage: each needs its own`);

    const sources = this.#sources.filter((each) => qualifiedName(each.resource) === name);
    if (!sources.some((each) => each.custom && each.resource.version === resource.version))
      throw new TypeError(`The schemas have no custom kind ${name} at version ${resource.version}`);
    const stored = sources.find(({ storage }) => storage)?.resource ?? resource;
    for (const { resource: other } of given.convert ? sources : [])
      if (other.version !== resource.version && !given.convert?.[other.version])
        throw new TypeError(`${name} has no converter for its version ${other.version}`);

    if (given.convert) this.hooks.convert<Resource>(resource, given.convert);
    if (given.storage && given.default) this.hooks.default<Resource>(resource, given.default);
    if (given.storage && given.validate) this.hooks.validate<Resource>(resource, given.validate);
    const kinds = sources
      .map((source) => ({ ...source, storage: source.resource.version === stored.version }))
      .map((source) => withConversion(kindOf(source, given), this.hooks));
    const hub = kinds.find((kind) => kind.resource.version === resource.version) as Kind;
    this.served.set(name, { hub, kinds, options: given });
    return this;
  }
}

/** Throws unless something is an `Apis` that serves a kind. */
export function checkApis(owner: string, apis: Apis): void {
  if (!(apis?.served instanceof Map) || apis.served.size === 0)
    throw new TypeError(`${owner} needs an Apis of "kubeloom/apiserver" that serves a kind`);
}

/** Whether a CRD is that of a served kind, and must not be installed. Throws on one that an APIService would hide. */
export function isServedInstead(apis: Apis, { metadata, spec }: Crd): boolean {
  const { served } = apis;
  if (served.has(metadata?.name)) return true;
  for (const { resource } of [...served.values()].flatMap(({ kinds }) => kinds)) {
    const { group, version } = resource;
    if (group !== spec?.group || !spec.versions?.some(({ name }) => name === version)) continue;
    throw new InputError(
      `CRD ${metadata.name} cannot be reached, since all of ${group}/${version} goes to the API server of ${resource.plural}: serve it too, or give it another group`,
    );
  }
  return false;
}

/** Whether any of the stored kinds is namespaced. */
export function storesInNamespaces(apis: Apis): boolean {
  return [...apis.served.values()].some(({ hub, options }) => hub.namespaced && options.storage);
}

function checkServed(name: string, options: Served["options"]): void {
  const isStored = typeof options === "object" && options !== null && "storage" in options;
  checkOptions<object>(name, options, isStored ? STORED : COMPUTED);
  const methods = isStored
    ? STORAGE_METHODS.map((method) => options.storage?.[method])
    : [options.get, options.list];
  if (methods.some((method) => typeof method !== "function"))
    throw new TypeError(
      `${name} needs a \`storage\` (with ${STORAGE_METHODS.join(", ")}), or both \`get\` and \`list\``,
    );
  for (const [subresource, handlers] of Object.entries(options.subresources ?? {})) {
    const path = `${name}/${subresource}`;
    if (subresource === "status" || subresource === "scale")
      throw new TypeError(`${path} takes no handlers: it follows from the kind's schema`);
    if (dnsLabel(subresource).length > 0)
      throw new TypeError(`${path} needs a name of lower-case letters, digits and hyphens`);
    checkOptions(path, handlers, { get: true, create: true, update: true });
    const given = Object.values(handlers);
    if (given.length === 0 || given.some((handler) => typeof handler !== "function"))
      throw new TypeError(`${path} needs a function for get, create or update`);
  }
}

function kindOf(source: ResourceSchema, { storage, subresources = {} }: Served["options"]): Kind {
  const own = Object.entries(subresources).map(
    ([name, handlers]) => [name, { verbs: Object.keys(handlers).sort() as Verb[] }] as const,
  );
  const standard = storage ? (source.resource.subresources ?? []) : [];
  const resource: Resource = {
    ...source.resource,
    verbs: storage ? ALL_VERBS : ["get", "list"],
    subresources: [...standard, ...own.map(([name]) => name)],
  };
  const strategy = { ...customStrategy, subresources: Object.fromEntries(own) };
  return new Kind({ ...source, resource }, {}, strategy);
}
