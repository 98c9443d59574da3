import type { Condition } from "../meta/object.js";
import { timestamp } from "../meta/time.js";
import { shorten } from "../util/text.js";

/** The limit in Kubernetes' own `Condition`. A longer message would fail the whole write. */
const MAX_MESSAGE_BYTES = 32_768;

/** What the conditions of any kind fit. Some, such as Istio's, require no field and allow a generation as text. */
export interface AnyCondition {
  /** Such as `Ready`. */
  readonly type?: string | undefined;
  /** `True`, `False` or `Unknown`. */
  readonly status?: string | undefined;
  /** The generation that it describes. */
  readonly observedGeneration?: number | string | undefined;
  /** When its status last changed. */
  readonly lastTransitionTime?: string | null | undefined;
}

/** An object that may have `status.conditions`. */
export interface HasConditions<C extends AnyCondition = AnyCondition> {
  /** Its generation is what a new condition observes. */
  readonly metadata: { readonly name?: string; readonly generation?: number | undefined };
  /** Holds the conditions that it has now. */
  readonly status?: { readonly conditions?: readonly C[] | null | undefined } | undefined;
}

/** What a reconciler knows of a condition. The rest follows from the object. */
export interface ConditionInput extends Pick<Condition, "type" | "reason"> {
  /** Whether it holds. */
  status: boolean | Condition["status"];
  /** The reason, for people. */
  message?: string | undefined;
}

/** The object's condition of this type. */
export function findCondition<C extends AnyCondition>(
  object: HasConditions<C>,
  type: string,
): C | undefined {
  return object.status?.conditions?.find((each) => each.type === type);
}

/** Whether a condition is `True`, and was not observed at an earlier generation. */
export function isConditionTrue(object: HasConditions, type: string): boolean {
  const found = findCondition(object, type);
  const { generation = 0 } = object.metadata;
  return found?.status === "True" && Number(found.observedGeneration ?? generation) >= generation;
}

/** A condition at the object's generation. Its transition time moves only when its status does. */
export function condition(object: HasConditions, input: ConditionInput): Condition {
  const { type, reason, message = "" } = input;
  const status = input.status === true ? "True" : input.status || "False";
  const { generation } = object.metadata;
  const before = findCondition(object, type);
  return {
    type,
    status,
    ...(generation === undefined ? {} : { observedGeneration: generation }),
    lastTransitionTime: (before?.status === status && before.lastTransitionTime) || timestamp(),
    reason,
    message: shorten(message, MAX_MESSAGE_BYTES),
  };
}

/** The object's whole list with these conditions set, for `updateStatus` and `patchStatus`. */
export function withConditions<C extends AnyCondition = Condition>(
  object: HasConditions<C>,
  ...inputs: ConditionInput[]
): (C | Condition)[] {
  // A condition with no type is someone else's, and is kept.
  const byType = new Map<string | number, C | Condition>(
    object.status?.conditions?.map((each, index) => [each.type ?? index, each]),
  );
  for (const input of inputs) byType.set(input.type, condition(object, input));
  return [...byType.values()];
}
