import { messageOf } from "../../util/errors.js";
import { getField } from "../../util/json.js";
import type { UnknownObject } from "../../meta/object.js";
import { meetsAll, parseSelector, type Requirement } from "../../meta/selectors.js";
import { badRequest } from "../status.js";
import { stepsOf, valueAt } from "../../schema/json.js";
import type { Kind } from "../kinds/kind.js";
import type { SchemaNode } from "../../schema/schema-node.js";
import type { Call } from "../api.js";

/** Says whether a stored object is among those that a request is about. */
export type Selection = (stored: UnknownObject) => boolean;

const TERM = /^((?:\\.|[^\\])*?)(!=|==|=)((?:\\[\\,=]|[^\\,=])*)$/s;

/** What a request's namespace and selectors select. Throws a 400 on a bad selector. */
export function selectionOf({ kind, namespace, query }: Call): Selection {
  const requirements = labelRequirements(query.get("labelSelector") ?? "");
  const text = query.get("fieldSelector") ?? "";
  const tests = (text.match(/(?:\\.?|[^\\,])+/gs) ?? []).map((term) => fieldTest(kind, term, text));
  return (stored) =>
    (!namespace || stored.metadata.namespace === namespace) &&
    meetsAll(requirements, stored.metadata.labels) &&
    tests.every((test) => test(kind.convert(stored)));
}

function labelRequirements(text: string): Requirement[] {
  try {
    return parseSelector(text);
  } catch (error) {
    throw badRequest(messageOf(error));
  }
}

function fieldTest(kind: Kind, term: string, selector: string): Selection {
  const [, field, operator, escaped = ""] = TERM.exec(term) ?? [];
  if (field === undefined)
    throw badRequest(`invalid selector: '${selector}'; can't understand '${term}'`);
  const { custom, selectableFields = [] } = kind.source;
  const supported = ["metadata.name", ...selectableFields];
  if (kind.namespaced || !custom) supported.push("metadata.namespace");
  if (!supported.includes(field)) throw badRequest(`field label not supported: ${field}`);

  const steps = stepsOf(getField(kind.strategy.fieldAliases, field) ?? field);
  const node = steps.reduce<SchemaNode | undefined>((at, step) => at?.field(step), kind.type.node);
  const type = custom ? undefined : node?.schema.type;
  const zero = type === "boolean" ? false : type === "integer" ? 0 : "";
  const wanted = escaped.replace(/\\(.)/g, "$1");
  return (object) =>
    (`${(valueAt(object, steps) ?? zero) as string}` === wanted) !== (operator === "!=");
}
