import { join } from "node:path";
import { createJiti } from "jiti";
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

/** What a project's `src/operator.ts` exports. */
export interface Declared {
  readonly operator: Operator;
  readonly webhooks: Webhooks;
}

/** What an operator needs in a cluster beside its Deployment and its CRDs. */
export interface Needs {
  readonly rbac: UnknownObject[];
  /** The webhook configurations, and the Service and certificates that they rely on. */
  readonly webhooks: UnknownObject[];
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
    virtualModules: Object.fromEntries(modules),
  });
  const { operator, webhooks = new Webhooks() } = await jiti
    .import<Partial<Declared>>(file)
    .catch(failure);
  if (typeof operator?.setup !== "function")
    throw new InputError(`${layout.operator} must export \`operator\`, an Operator`);
  return { operator, webhooks };
}

function failure(cause: unknown): never {
  const remedy = String(codeOf(cause)).endsWith("MODULE_NOT_FOUND")
    ? "\nIf it is a package, run `npm install` first; if it is generated, `npm run codegen`."
    : "";
  throw new InputError(`cannot run ${layout.operator}: ${messageOf(cause)}${remedy}`, { cause });
}

/** Derives what an operator needs when it runs in some namespace. */
export async function needsOf({ operator, webhooks }: Declared, namespace: string): Promise<Needs> {
  const service = { namespace, name: `${operator.name}-webhook` };
  const serving = render("webhooks/serving.yaml", {
    "my-operator": operator.name,
    "my-namespace": JSON.stringify(namespace),
    ".my-namespace.": `.${namespace}.`,
  });
  const support = parseManifests(serving, "serving.yaml").map(
    ({ object }) => object as UnknownObject,
  );
  const target = {
    name: operator.name,
    service,
    certificate: `${namespace}/${service.name}`,
    exempt: { names: support.map(({ metadata }) => metadata.name as string) },
  };
  return {
    rbac: await rbacManifests(operator, { namespace }).catch(failure),
    webhooks:
      webhooks.hooks.size > 0 ? [...support, ...webhookConfigurations(webhooks, target)] : [],
    conversions: conversionPatches(webhooks, target),
  };
}
