import type { Apis } from "../../../runtime/apiserver/served/apis.js";
import type { Operator } from "../../../runtime/controller/index.js";
import { InputError } from "../../../runtime/manifests/index.js";
import { isObject } from "../../../runtime/util/json.js";
import type { Webhooks } from "../../../runtime/webhook/webhooks.js";
import { layout } from "../layout.js";

/** What a project's `src/operator.ts` exports. */
export interface Declared {
  readonly operator: Operator;
  readonly webhooks: Webhooks;
  /** Absent unless it serves a kind. */
  readonly apis?: Apis | undefined;
  /** Absent unless its `main.ts` can keep a certificate. */
  readonly serving?: Serving | undefined;
}

/** How a project's servers are secured. */
export interface Serving {
  /** Metrics are served over TLS, to authorized callers. False by default. */
  readonly secureMetrics?: boolean;
  /** cert-manager issues the certificate of webhooks and APIs, and not the operator. True by default. */
  readonly certManager?: boolean;
}

/** Throws `InputError` unless an export can be a `Serving`, since a misspelling would choose the default. */
export function checkServing(serving: unknown): void {
  const isKnown = ([key, value]: [string, unknown]): boolean =>
    (key === "secureMetrics" || key === "certManager") && typeof value === "boolean";
  if (serving === undefined || (isObject(serving) && Object.entries(serving).every(isKnown)))
    return;
  throw new InputError(
    `\`serving\` in ${layout.operator} takes only secureMetrics and certManager, each true or false`,
  );
}
