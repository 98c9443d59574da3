import { getField } from "../util/json.js";
import { labelValue, qualifiedName } from "./names.js";
import type { LabelSelector, Unchecked } from "./object.js";
import type { DeepReadonly } from "./views.js";

/**
 * Selects by label: kubectl's syntax (`"team in (a,b),!legacy"`), labels that must all be equal
 * (`{ app: "web" }`), or a `LabelSelector` taken from an object.
 */
export type Selector = string | SelectorObject | Readonly<Record<string, string>>;

/** A `LabelSelector`, or a CRD's copy of one, whose operators are checked when it is used. */
interface SelectorObject extends DeepReadonly<Pick<LabelSelector, "matchLabels">> {
  readonly matchExpressions?: readonly {
    readonly key: string;
    readonly operator: Requirement["operator"] | Unchecked;
    readonly values?: readonly string[];
  }[];
}

/** Selects by field: kubectl's syntax, or paths with the value each must have or not have. */
export type FieldSelector<Path extends string = string> =
  string | { readonly [P in Path]?: FieldValue | { readonly not: FieldValue } };

/** What a field can be compared with. */
export type FieldValue = string | number | boolean;

/** An object's labels, if it has any. */
export type Labels = Readonly<Record<string, string>> | undefined;

/** One test of a selector. Equality is `In` with one value. */
export interface Requirement {
  readonly key: string;
  readonly operator: "In" | "NotIn" | "Exists" | "DoesNotExist" | "Gt" | "Lt";
  readonly values: readonly string[];
}

const INTEGER = /^[-+]?\d+$/;
const TERM =
  /\s*(?:!\s*(?<absent>[^\s,()=!<>]+)|(?<key>[^\s,()=!<>]+)(?:\s*(?<sign>==|!=|=|<|>)\s*(?<value>[^\s,()=!<>]*)|\s+(?<word>in|notin)\s*\((?<list>[^()]*)\))?)\s*(?:,(?!\s*$)|$)/y;
const OPERATORS: Readonly<Record<string, Requirement["operator"]>> = {
  "=": "In",
  "==": "In",
  in: "In",
  "!=": "NotIn",
  notin: "NotIn",
  ">": "Gt",
  "<": "Lt",
};

/** Whether text can be a label's key: a name, perhaps after a DNS prefix and a slash. */
export function isLabelKey(key: string): boolean {
  return qualifiedName(key).length === 0;
}

/** The tests that a selector stands for. Throws on one that the server would refuse. */
export function parseSelector(selector: Selector): Requirement[] {
  const requirements = typeof selector === "string" ? parseText(selector) : parseObject(selector);
  for (const requirement of requirements) {
    const fault = faultIn(requirement);
    if (fault) throw new TypeError(`Invalid label selector ${JSON.stringify(selector)}: ${fault}`);
  }
  return requirements;
}

function parseText(text: string): Requirement[] {
  const requirements: Requirement[] = [];
  if (text.trim() === "") return requirements;
  for (let at = 0; at < text.length; at = TERM.lastIndex) {
    TERM.lastIndex = at;
    const term = TERM.exec(text)?.groups;
    if (!term) {
      throw new TypeError(
        `Invalid label selector ${JSON.stringify(text)}: cannot read ${JSON.stringify(text.slice(at))}`,
      );
    }
    const { absent, key = absent ?? "", sign, word, value, list = value } = term;
    requirements.push({
      key,
      operator: OPERATORS[sign ?? word ?? ""] ?? (absent ? "DoesNotExist" : "Exists"),
      values: list?.split(",").map((each) => each.trim()) ?? [],
    });
  }
  return requirements;
}

function parseObject(selector: Exclude<Selector, string>): Requirement[] {
  return Object.entries(selector).flatMap(([key, value]: [string, unknown]): Requirement[] => {
    if (typeof value === "string" || (key !== "matchLabels" && key !== "matchExpressions")) {
      return [{ key, operator: "In", values: [value as string] }];
    }
    if (key === "matchLabels") return parseObject((value as Labels) ?? {});
    return ((value as Requirement[] | undefined) ?? []).map((each) => ({
      ...each,
      values: each.values ?? [],
    }));
  });
}

function faultIn({ key, operator, values }: Requirement): string | undefined {
  if (typeof key !== "string" || !isLabelKey(key))
    return `${JSON.stringify(key)} is not a label key`;
  const bad = values.findIndex(
    (value) => typeof value !== "string" || !labelValue.pattern.test(value),
  );
  if (bad >= 0) return `${JSON.stringify(values[bad])} is not a label value (for ${key})`;
  switch (operator) {
    case "In":
    case "NotIn":
      return values.length > 0 ? undefined : `${operator} needs values (for ${key})`;
    case "Exists":
    case "DoesNotExist":
      return values.length === 0 ? undefined : `${operator} takes no values (for ${key})`;
    case "Gt":
    case "Lt":
      return INTEGER.test(values.join()) ? undefined : `${key} must be compared with an integer`;
    default:
      return `${JSON.stringify(operator)} is not an operator (for ${key})`;
  }
}

/** Whether labels pass every test. */
export function meetsAll(requirements: readonly Requirement[], labels: Labels): boolean {
  return requirements.every(({ key, operator, values }) => {
    const value = getField(labels ?? undefined, key);
    if (value === undefined) return operator === "NotIn" || operator === "DoesNotExist";
    if (operator === "In" || operator === "NotIn")
      return values.includes(value) === (operator === "In");
    if (operator === "Exists" || operator === "DoesNotExist") return operator === "Exists";
    if (!INTEGER.test(value)) return false;
    const difference = BigInt(value) - BigInt(values.join());
    return operator === "Gt" ? difference > 0 : difference < 0;
  });
}

/** Whether labels match a selector. */
export function matchesSelector(selector: Selector, labels: Labels): boolean {
  return meetsAll(parseSelector(selector), labels);
}

/** A selector in kubectl's syntax. */
export function formatSelector(selector: Selector): string {
  return parseSelector(selector)
    .map(({ key, operator, values }) => {
      if (operator === "Exists") return key;
      if (operator === "DoesNotExist") return `!${key}`;
      if (values.length > 1) return `${key} ${operator.toLowerCase()} (${values.join()})`;
      return key + { In: "=", NotIn: "!=", Gt: ">", Lt: "<" }[operator] + values.join();
    })
    .join();
}

/** A field selector in kubectl's syntax, with its values escaped. */
export function formatFieldSelector(selector: FieldSelector): string {
  if (typeof selector === "string") return selector;
  return Object.entries(selector)
    .map(([path, test]) => {
      const [sign, value] = typeof test === "object" ? ["!=", test?.not] : ["=", test];
      // Leaving the test out would select more than was meant, which a collection delete makes fatal.
      if (value === undefined || !/^[\w./-]+$/.test(path)) {
        throw new TypeError(
          `Invalid field selector: ${JSON.stringify(path)} must be a path with a value`,
        );
      }
      return path + sign + String(value).replace(/[\\,=]/g, "\\$&");
    })
    .join();
}
