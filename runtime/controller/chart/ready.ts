import { readiness } from "../../meta/readiness.js";
import type { Cached } from "../../meta/views.js";
import type { ConditionInput } from "../conditions.js";

const MOST_NAMED = 5;

/** The `Ready` condition of a release whose objects have all been applied. */
export function readyCondition(
  children: readonly Cached[],
  skipped: readonly string[],
): ConditionInput {
  const waiting = children
    .map((child) => ({ name: `${child.kind} ${child.metadata.name}`, ...readiness(child) }))
    .filter(({ state }) => state !== "Ready");
  const failed = waiting.filter(({ state }) => state === "Failed");
  if (waiting.length === 0) {
    const message = skipped.length > 0 ? `Skipped: ${listOf(skipped)}` : "";
    return { type: "Ready", status: true, reason: "Available", message };
  }
  const shown = failed.length > 0 ? failed : waiting;
  const message = listOf(shown.map(({ name, message }) => `${name}: ${message}`));
  return {
    type: "Ready",
    status: false,
    reason: failed.length > 0 ? "Failed" : "Progressing",
    message,
  };
}

function listOf(items: readonly string[]): string {
  const rest = items.length - MOST_NAMED;
  return [...items.slice(0, MOST_NAMED), ...(rest > 0 ? [`and ${rest} more`] : [])].join("; ");
}
