import { decodeIfJson } from "../../runtime/meta/decode.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { isObject } from "../../runtime/util/json.js";
import type { Finding } from "../olm/model.js";
import { labelOf } from "./objects.js";

/** How an operator's reconciles have ended. Only its debug log tells, as a failure need write nothing. */
export class Reconciles {
  /** By controller and object. */
  readonly #errors = new Map<string, unknown>();
  readonly #failures = new Map<string, string>();
  /** By kind and key. */
  readonly #ended = new Set<string>();

  /** Takes a line of the operator's output. */
  readonly note = (line: string): void => {
    const record = decodeIfJson(line);
    if (!isObject(record)) return;
    const { controller, controllerKind, key, msg, err, outcome } = record;
    const id = `${controller} ${controllerKind} ${key}`;
    if (String(msg).startsWith("The reconcile failed"))
      this.#errors.set(id, isObject(err) ? err.message : err);
    // A logger that drops debug lines shows no recovery, so an error alone proves nothing.
    if (msg !== "Reconciled") return;
    this.#ended.add(`${controllerKind} ${key}`);
    if (outcome === "error" || outcome === "terminal") {
      const error = this.#errors.get(id);
      this.#failures.set(id, `the last reconcile of ${controllerKind} ${key} failed: ${error}`);
    } else this.#failures.delete(id);
  };

  /** Whether a reconcile of an object has been seen to end, well or badly. */
  hasEndedFor(object: UnknownObject): boolean {
    return this.#ended.has(labelOf(object));
  }

  /** The objects whose last reconcile failed. */
  get findings(): Finding[] {
    const remedy = "correct what this names; `kubeloom dev` shows its place in your code";
    return [...this.#failures.values()].map((problem) => ({ problem, remedy }));
  }
}
