import { join } from "node:path";
import { createJiti } from "jiti";
import type { Apis } from "../../../runtime/apiserver/served/apis.js";
import { API_PORT, apiServiceManifests } from "../../../runtime/apiserver/served/manifests.js";
import type { Operator } from "../../../runtime/controller/index.js";
import { rbacManifests } from "../../../runtime/controller/rbac/manifests.js";
import { InputError, parseManifests } from "../../../runtime/manifests/index.js";
import { codeOf, messageOf } from "../../../runtime/util/errors.js";
import type { UnknownObject } from "../../../runtime/meta/object.js";
import { conversionPatches, webhookConfigurations } from "../../../runtime/webhook/manifests.js";
import { Webhooks } from "../../../runtime/webhook/webhooks.js";
import { layout } from "../layout.js";
import { ownManifest } from "../../own-package.js";
import { render } from "../templates.js";
import { checkWebhooksApply, needsOneReplica, withApiPort } from "./apis.js";

/** What a project's `src/operator.ts` exports. */
export interface Declared {
  readonly operator: Operator;
  readonly webhooks: Webhooks;
  /** Absent unless it serves a kind. */
  readonly apis?: Apis | undefined;
}

/** What an operator needs in a cluster beside its Deployment and its CRDs. */
export interface Needs {
  readonly rbac: UnknownObject[];
  /** The Service and certificates of its servers, if it has any, and the webhook configurations. */
  readonly webhooks: UnknownObject[];
  /** The APIServices, and the roles of their server. */
  readonly apis: UnknownObject[];
  readonly oneReplica: boolean;
  /** Patches of CRDs. */
  readonly conversions: UnknownObject[];
}

/** Runs a project's module with this kubeloom, so that it works before `npm install` too. */
export async function loadOperator(root: string): Promise<Declared> {
  const names = Object.keys(ownManifest.exports)
    .filter((entry) => !/\/(package\.json|generator|testing|fake)$/.test(entry))
    .map((entry) => `kubeloom${entry.slice(1)}`);
  const modules = await Promise.all(names.map(async (name) => [name, await import(name)]));
  const file = join(root, layout.operator);
  const jiti = createJiti(file, {
    fsCache: false,
    moduleCache: false,
    // A generated fake.ts imports the fake beside the `schemas` that an `Apis` takes.
    virtualModules: { ...Object.fromEntries(modules), "kubeloom/testing": {} },
  });
  return declaredBy(jiti.import(file));
}

/** Checks what the import of a project's `src/operator.ts` gives. */
export async function declaredBy(module: Promise<Partial<Declared>>): Promise<Declared> {
  const { operator, webhooks = new Webhooks(), apis } = await module.catch(failure);
  if (typeof operator?.setup !== "function")
    throw new InputError(`${layout.operator} must export \`operator\`, an Operator`);
  if (!(apis?.served instanceof Map) || apis.served.size === 0) return { operator, webhooks };
  checkWebhooksApply(apis, webhooks);
  return { operator, webhooks, apis };
}

function failure(cause: unknown): never {
  const remedy = String(codeOf(cause)).endsWith("MODULE_NOT_FOUND")
    ? "\nIf it is a package, run `npm install` first; if it is generated, `npm run codegen`."
    : "";
  throw new InputError(`cannot run ${layout.operator}: ${messageOf(cause)}${remedy}`, { cause });
}

/** Derives what an operator needs when it runs in some namespace. */
export async function needsOf(declared: Declared, namespace: string): Promise<Needs> {
  const { operator, webhooks, apis } = declared;
  const service = { namespace, name: `${operator.name}-webhook` };
  const serving = render("webhooks/serving.yaml", {
    "my-operator": operator.name,
    "my-namespace": JSON.stringify(namespace),
    ".my-namespace.": `.${namespace}.`,
  });
  const support = parseManifests(serving, "serving.yaml")
    .map(({ object }) => object as UnknownObject)
    .map((object) => (apis ? withApiPort(object) : object));
  const target = {
    name: operator.name,
    service,
    certificate: `${namespace}/${service.name}`,
    exempt: { names: support.map(({ metadata }) => metadata.name as string) },
  };
  const { name, certificate } = target;
  return {
    apis: apis
      ? apiServiceManifests(apis, { name, certificate, service: { ...service, port: API_PORT } })
      : [],
    oneReplica: apis !== undefined && needsOneReplica(apis),
    rbac: await rbacManifests(operator, { namespace }).catch(failure),
    webhooks:
      webhooks.hooks.size > 0 || apis
        ? [...support, ...webhookConfigurations(webhooks, target)]
        : [],
    conversions: conversionPatches(webhooks, target),
  };
}
