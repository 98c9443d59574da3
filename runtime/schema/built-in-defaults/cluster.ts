import { type Fields, setField } from "../../util/json.js";
import { isEmpty } from "../json.js";
import { defaultsOf } from "./defaults.js";

function encodeStringData(secret: Fields): void {
  const data = { ...(secret.data as Fields) };
  for (const [key, text] of Object.entries((secret.stringData ?? {}) as Record<string, string>))
    setField(data, key, Buffer.from(text).toString("base64"));
  if (!isEmpty(data)) secret.data = data;
  delete secret.stringData;
}

/** `podCIDR` is the first of `podCIDRs`, and wins where they differ. */
function mirrorPodRanges(spec: Fields): void {
  const [first] = (spec.podCIDRs ?? []) as string[];
  if (spec.podCIDR && spec.podCIDR !== first) spec.podCIDRs = [spec.podCIDR];
  else if (first) spec.podCIDR = first;
}

/** The defaults of Secrets and nodes. */
export const clusterDefaults = defaultsOf("core.v1", {
  NodeSpec: { adjust: mirrorPodRanges },
  NodeStatus: { sometimes: { allocatable: ({ capacity }) => capacity } },
  Secret: { always: { type: "Opaque" }, adjust: encodeStringData },
});
