import { type FieldError, forbiddenValue, unsupportedValue } from "../../schema/field-errors.js";
import { badRequest, refuseBadOptions, StatusError } from "../status.js";
import type { Call } from "../api.js";
import { isOn } from "../request.js";

const MATCH = "resourceVersionMatch";

/** An integer parameter, or 0 if it is absent. */
export function integerOption({ query }: Call, name: string): number {
  const text = query.get(name) ?? "0";
  if (/^[-+]?\d+$/.test(text)) return Number(text);
  throw badRequest(`strconv.ParseInt: parsing ${JSON.stringify(text)}: invalid syntax`);
}

/** The `resourceVersion` parameter, or 0 if it is absent. */
export function revisionOption({ query }: Call): number {
  const text = query.get("resourceVersion") || "0";
  if (/^\d+$/.test(text)) return Math.min(Number(text), Number.MAX_SAFE_INTEGER);
  const why = `strconv.ParseUint: parsing ${JSON.stringify(text)}: invalid syntax`;
  throw badRequest(
    `invalid resource version: resourceVersion: Invalid value: ${JSON.stringify(text)}: ${why}`,
  );
}

/** The latest revision. Rejects with the server's 504 if `atLeast` is yet to come. */
export async function latestRevision({ api, kind }: Call, atLeast: number): Promise<number> {
  const latest = await api.storageOf(kind).revision();
  if (atLeast <= latest) return latest;
  const message = `Timeout: Too large resource version: ${atLeast}, current: ${latest}`;
  throw new StatusError(504, "Timeout", message, {
    causes: [{ reason: "ResourceVersionTooLarge", message: "Too large resource version" }],
    retryAfterSeconds: 1,
  });
}

/** Throws a 422 if the parameters of a list or a watch do not go together. */
export function checkListOptions({ query }: Call): void {
  const match = query.get(MATCH);
  const version = query.get("resourceVersion");
  const streams = query.has("sendInitialEvents");
  const errors: FieldError[] = [];
  const forbid = (when: unknown, detail: string, field = MATCH): void => {
    if (when) errors.push(forbiddenValue(field, detail));
  };
  const allow = (...values: string[]): void => {
    if (match && !values.includes(match)) errors.push(unsupportedValue(MATCH, match, values));
  };

  if (isOn(query, "watch")) {
    forbid(
      streams && match !== "NotOlderThan",
      `sendInitialEvents requires setting ${MATCH} to NotOlderThan`,
    );
    forbid(
      match && !streams,
      `${MATCH} is forbidden for watch unless sendInitialEvents is provided`,
    );
    allow("NotOlderThan");
    forbid(match && query.get("continue"), `${MATCH} is forbidden when continue is provided`);
  } else {
    forbid(match && !version, `${MATCH} is forbidden unless resourceVersion is provided`);
    forbid(match && query.get("continue"), `${MATCH} is forbidden when continue is provided`);
    allow("Exact", "NotOlderThan", "");
    forbid(
      match === "Exact" && version === "0",
      `${MATCH} "exact" is forbidden for resourceVersion "0"`,
    );
    forbid(streams, "sendInitialEvents is forbidden for list", "sendInitialEvents");
  }
  refuseBadOptions("ListOptions", errors);
}
