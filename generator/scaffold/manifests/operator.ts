import { join } from "node:path";
import { createJiti } from "jiti";
import { rbacManifests } from "../../../runtime/controller/rbac/manifests.js";
import { InputError } from "../../../runtime/manifests/index.js";
import { codeOf, messageOf } from "../../../runtime/util/errors.js";
import type { UnknownObject } from "../../../runtime/meta/object.js";
import { Webhooks } from "../../../runtime/webhook/webhooks.js";
import { layout } from "../layout.js";
import { ownManifest } from "../../own-package.js";
import { checkWebhooksApply, needsOneReplica } from "./apis.js";
import { checkServing, type Declared } from "./declared.js";
import { type Naming, type ServingNeeds, servingNeedsOf } from "./serving.js";

export type { Declared };

/** What an operator needs in a cluster beside its Deployment and its CRDs. */
export interface Needs extends ServingNeeds {
  readonly rbac: UnknownObject[];
  readonly oneReplica: boolean;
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
  const { operator, webhooks = new Webhooks(), apis, serving } = await module.catch(failure);
  if (typeof operator?.setup !== "function")
    throw new InputError(`${layout.operator} must export \`operator\`, an Operator`);
  checkServing(serving);
  if (!(apis?.served instanceof Map) || apis.served.size === 0)
    return { operator, webhooks, serving };
  checkWebhooksApply(apis, webhooks);
  return { operator, webhooks, apis, serving };
}

function failure(cause: unknown): never {
  const remedy = String(codeOf(cause)).endsWith("MODULE_NOT_FOUND")
    ? "\nIf it is a package, run `npm install` first; if it is generated, `npm run codegen`."
    : "";
  throw new InputError(`cannot run ${layout.operator}: ${messageOf(cause)}${remedy}`, { cause });
}

/** Derives what an operator needs when it runs in some namespace. */
export async function needsOf(
  declared: Declared,
  namespace: string,
  naming?: Naming,
): Promise<Needs> {
  const { operator, apis, serving } = declared;
  const needs = servingNeedsOf(declared, namespace, naming);
  // As the project's `main.ts` completes it.
  const deployed = {
    ...operator,
    ...(needs.certificate && { certificate: needs.certificate }),
    ...(serving?.secureMetrics && { metrics: { port: 0, secure: true } }),
  };
  return {
    ...needs,
    rbac: await rbacManifests(deployed, { namespace }).catch(failure),
    oneReplica: apis !== undefined && needsOneReplica(apis),
  };
}
