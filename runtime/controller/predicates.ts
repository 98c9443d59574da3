import { deepEqual } from "../util/json.js";
import { meetsAll, parseSelector, type Selector } from "../meta/selectors.js";
import type { Cached } from "../meta/views.js";

/** What happened to a watched object. The objects that exist at the start come as `create`. */
export type Change<T = Cached> = (
  | { readonly type: "create" | "delete" | "resync"; readonly object: T }
  | { readonly type: "update"; readonly object: T; readonly previous: T }
) & {
  /** The added cluster in which it happened. It is absent for the Manager's own. */
  readonly cluster?: string | undefined;
};

/** Says whether a change is worth a reconcile. */
export type Predicate<T = Cached> = (change: Change<T>) => boolean;

/** A predicate for every kind. Being generic, it lets those it is combined with see their own kind. */
export type AnyPredicate = <T extends Cached>(change: Change<T>) => boolean;

/** Passes the updates that change what `pick` returns, and everything that is no update. */
export function changed<T = Cached>(pick: (object: T) => unknown): Predicate<T> {
  return (change) =>
    change.type !== "update" || !deepEqual(pick(change.previous), pick(change.object));
}

/** Drops updates that leave the desired state alone. Kinds without a generation always pass. */
export const generationChanged: AnyPredicate = changed<Cached>(
  ({ metadata }) => metadata.generation ?? metadata.resourceVersion,
);

/** Drops updates that leave the labels alone. */
export const labelsChanged: AnyPredicate = changed<Cached>(({ metadata }) => metadata.labels ?? {});

/** Drops updates that leave the annotations alone. */
export const annotationsChanged: AnyPredicate = changed<Cached>(
  ({ metadata }) => metadata.annotations ?? {},
);

/** Passes objects that match a selector, and the update with which one stops matching. */
export function hasLabels(selector: Selector): AnyPredicate {
  const requirements = parseSelector(selector);
  const matches = ({ metadata }: Cached): boolean => meetsAll(requirements, metadata.labels);
  return (change) =>
    matches(change.object) || (change.type === "update" && matches(change.previous));
}

/** Passes what all of the predicates pass. */
export function and<T = Cached>(...predicates: Predicate<T>[]): Predicate<T> {
  return (change) => predicates.every((predicate) => predicate(change));
}

/** Passes what any of the predicates passes. */
export function or<T = Cached>(...predicates: Predicate<T>[]): Predicate<T> {
  return (change) => predicates.some((predicate) => predicate(change));
}

/** Passes what the predicate drops. */
export function not<T = Cached>(predicate: Predicate<T>): Predicate<T> {
  return (change) => !predicate(change);
}
