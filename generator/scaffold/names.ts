import { nameRules } from "../../runtime/manifests/crd.js";
import { InputError } from "../../runtime/manifests/index.js";
import { dns1035Label } from "../../runtime/meta/names.js";
import { pascalCase } from "../names/words.js";

/** What the flags `--group`, `--version` and `--kind` say. */
export interface KindFlags {
  readonly group?: string | undefined;
  readonly version?: string | undefined;
  readonly kind?: string | undefined;
}

/** Names a kind at one version. */
export interface KindName {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
}

/** Leaves room for endings such as `-authority` in names of at most 63 characters. */
const MAX_NAME_LENGTH = 50;
/** Kubernetes' own roles and namespaces, this package, and what YAML does not read as text. */
const RESERVED =
  /^(admin|cluster-admin|edit|view|kube|kubeloom|y|n|yes|no|on|off|true|false|null)$/;

function refuse(flag: string, value: string, rule: string): never {
  throw new InputError(`--${flag} ${JSON.stringify(value)} is not valid; use ${rule}`);
}

/** `HTTPRoute` as `http-route`. Any text gives lower-case letters, digits and inner dashes. */
export function kebabCase(text: string): string {
  const words = text
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .split(/[^A-Za-z\d]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})/);
  return words.filter(Boolean).join("-").toLowerCase();
}

/** A usable name for an operator, as close as it can be to a folder's or a package's. */
export function operatorNameFrom(text: string): string {
  const words = dns1035Label.pattern.test(text) ? text : kebabCase(text);
  const name = /^[a-z]/.test(words) ? words : `operator-${words}`;
  const short = name.slice(0, MAX_NAME_LENGTH).replace(/-+$/, "");
  return RESERVED.test(short) ? `${short}-operator` : short;
}

/** Throws `InputError` unless a name can be an operator's. */
export function checkOperatorName(name: string): string {
  const usable = operatorNameFrom(name);
  if (usable === name) return name;
  const rule = RESERVED.test(name)
    ? "a name that means nothing else to Kubernetes, npm or YAML"
    : `up to ${MAX_NAME_LENGTH} lower-case letters, digits and dashes, starting with a letter`;
  return refuse("name", name, `${rule}, such as ${usable}`);
}

/** Throws `InputError` unless the server would take a new kind of this name. */
export function checkNewKind({ group, version, kind }: KindFlags, plural?: string): KindName {
  if (group === undefined || version === undefined || kind === undefined) {
    const missing = Object.entries({ group, version, kind }).filter(([, v]) => v === undefined);
    throw new InputError(
      `missing ${missing.map(([flag]) => `--${flag}`).join(", ")}; name a kind as in ` +
        "`--group shop.example.com --version v1 --kind Order`, or give its CRD with --crds",
    );
  }
  for (const [flag, value] of Object.entries({ group, version, plural })) {
    const [pattern, rule] = nameRules[flag as keyof typeof nameRules];
    if (value !== undefined && !pattern.test(value)) refuse(flag, value, rule);
  }
  if (!group.includes("."))
    refuse("group", group, `a domain that you own, such as ${group}.example.com`);
  if (/(^|\.)(k8s|kubernetes)\.io$/.test(group))
    refuse("group", group, "a domain that you own, as that one is reserved for Kubernetes");
  // The server allows 63 characters, also for the kind of its lists.
  const typeName = /^[A-Z][A-Za-z\d]{0,58}$/;
  if (!typeName.test(kind)) {
    const example = typeName.test(pascalCase(kind)) ? pascalCase(kind) : "Order";
    refuse(
      "kind",
      kind,
      `up to 59 letters and digits, starting with a capital, such as ${example}`,
    );
  }
  return { group, version, kind };
}
