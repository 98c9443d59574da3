import { type Fields, getField, isObject } from "../../../util/json.js";
import { TerminalError } from "../../errors.js";

// Some built-in fields are derived from others, once, and then belong to nobody. They would outlive
// what they came from, so they are applied along with it.

/** What an object is, as its type fields say. */
interface Typed {
  readonly apiVersion: string;
  readonly kind: string;
}

const TEMPLATE = ["spec", "template", "spec"];

const POD_SPECS: Readonly<Record<string, readonly string[]>> = {
  "v1 Pod": ["spec"],
  "v1 PodTemplate": ["template", "spec"],
  "v1 ReplicationController": TEMPLATE,
  "apps/v1 DaemonSet": TEMPLATE,
  "apps/v1 Deployment": TEMPLATE,
  "apps/v1 ReplicaSet": TEMPLATE,
  "apps/v1 StatefulSet": TEMPLATE,
  "batch/v1 Job": TEMPLATE,
  "batch/v1 CronJob": ["spec", "jobTemplate", ...TEMPLATE],
};

/** Where a built-in kind has the spec of its pods. */
export function podSpecPath({ apiVersion, kind }: Typed): readonly string[] | undefined {
  return getField(POD_SPECS, `${apiVersion} ${kind}`);
}

/** An object's content as the server will store it, so that all of it has an owner. */
export function storedForm(type: Typed, content: Fields): Fields {
  const id = `${type.apiVersion} ${type.kind}`;
  if (id === "v1 Secret") return withoutStringData(content);
  if (id === "networking.k8s.io/v1 NetworkPolicy") return edit(content, ["spec"], withPolicyTypes);
  const pod = podSpecPath(type);
  return pod ? edit(content, pod, withAccountAlias) : content;
}

/** A map, unless it has nothing in it: the server drops an empty one. */
export function unlessEmpty(map: unknown): unknown {
  return isObject(map) && Object.values(map).every((each) => each === undefined) ? undefined : map;
}

function edit(
  object: Fields,
  [step, ...rest]: readonly string[],
  change: (part: Fields) => Fields,
): Fields {
  if (step === undefined) return change(object);
  const part = object[step];
  return isObject(part) ? { ...object, [step]: edit(part, rest, change) } : object;
}

function withoutStringData({ stringData, data, ...rest }: Fields): Fields {
  const encoded = Object.entries(stringData ?? {})
    .filter(([, text]) => text !== undefined)
    .map(([key, text]) => {
      // Buffer's own error would quote the value.
      if (typeof text !== "string")
        throw new TerminalError(`A Secret's stringData.${key} must be text, not a ${typeof text}`);
      return [key, Buffer.from(text).toString("base64")];
    });
  return { ...rest, data: unlessEmpty({ ...(data as Fields), ...Object.fromEntries(encoded) }) };
}

/** The old name of the field would bring back an account that is no longer given. */
function withAccountAlias(pod: Fields): Fields {
  const { serviceAccountName, serviceAccount } = pod;
  const name = serviceAccountName || serviceAccount || undefined;
  return { ...pod, serviceAccountName: name, serviceAccount: name };
}

/** Rules for egress that are added later would not be enforced. */
function withPolicyTypes(spec: Fields): Fields {
  const has = (list: unknown): boolean => Array.isArray(list) && list.length > 0;
  if (has(spec.policyTypes)) return spec;
  return { ...spec, policyTypes: has(spec.egress) ? ["Ingress", "Egress"] : ["Ingress"] };
}
