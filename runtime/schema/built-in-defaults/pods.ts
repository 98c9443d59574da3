import { Quantity } from "../../meta/quantity.js";
import { type Fields, setField } from "../../util/json.js";
import { isEmpty, valueAt } from "../json.js";
import {
  containersOf,
  isPodLevelResource,
  peakOf,
  type ResourceList,
  type Resources,
} from "../pod-resources.js";
import { defaultsOf, type TypeDefaults } from "./defaults.js";

const HOST = String.raw`(?:[a-z\d](?:[a-z\d-]*[a-z\d])?(?:\.[a-z\d](?:[a-z\d-]*[a-z\d])?)*|\[[a-f\d:]+\])(?::\d+)?`;
const REGISTRY = new RegExp(`^(?=[^/]*[.:]|localhost/|[^/]*[A-Z])${HOST}/`, "i");
const PART = String.raw`[a-z\d]+(?:(?:[._]|__|-+)[a-z\d]+)*`;
const IMAGE = new RegExp(
  String.raw`^(${PART}(?:/${PART})*)(?::(\w[\w.-]{0,127}))?(@sha(?:256:[a-f\d]{64}|384:[a-f\d]{96}|512:[a-f\d]{128}))?$`,
);

/** An image is pulled each time if its tag is `latest`, or if it has neither a tag nor a digest. */
function pullPolicyOf(image: unknown): string {
  const path = String(image ?? "").replace(REGISTRY, "");
  const [, name, tag, digest] = IMAGE.exec(path) ?? [];
  const fullName =
    path === image ? `docker.io/${path.includes("/") ? "" : "library/"}${name}` : name;
  const isReference =
    name && String(fullName).length <= 255 && !/^[a-f\d]{64}$/.test(String(image));
  return isReference && (tag === "latest" || (!tag && !digest)) ? "Always" : "IfNotPresent";
}

/** Rounds the amounts in some of a type's resource lists up to thousandths. */
export function roundResources(...lists: string[]): (self: Fields) => void {
  return (self) => {
    for (const list of lists) {
      for (const [name, amount] of Object.entries((self[list] ?? {}) as ResourceList)) {
        if (!/[nu]$|e-|\./.test(amount)) continue;
        const rounded = Quantity.parse(amount).roundUp(amount.includes("e") ? "1e-3" : "1m");
        if (!rounded.equals(amount)) setField(self[list] as ResourceList, name, String(rounded));
      }
    }
  };
}

/** Only a pod itself asks for its limits where it has no requests. A template does not. */
function requestLimits(spec: Fields): void {
  for (const container of containersOf(spec)) {
    const resources = container.resources as Resources;
    if (resources.limits) resources.requests = { ...resources.limits, ...resources.requests };
  }
  const own = spec.resources as Resources | undefined;
  if (!own || (!own.limits && !own.requests)) return;
  const pages = [...peakOf(spec, "limits")].filter(
    ([name]) => name.startsWith("hugepages-") && !own.requests?.[name],
  );
  if (pages.length > 0) own.limits = { ...asList(pages), ...own.limits };
  if (!own.limits) return;
  const used = [...peakOf(spec, "requests")].filter(([name]) => /^(cpu|memory)$/.test(name));
  const limits = Object.entries(own.limits).filter(([name]) => isPodLevelResource(name));
  const requests = { ...asList(limits), ...asList(used), ...own.requests };
  if (!isEmpty(requests)) own.requests = requests;
}

function asList(amounts: [string, unknown][]): ResourceList {
  return Object.fromEntries(amounts.map(([name, amount]) => [name, String(amount)]));
}

function adjustPodSpec(spec: Fields): void {
  requestLimits(spec);
  if (Number(spec.terminationGracePeriodSeconds) < 0) spec.terminationGracePeriodSeconds = 1;
  for (const { ports = [] } of spec.hostNetwork ? containersOf(spec) : [])
    for (const port of ports as Fields[]) port.hostPort ??= port.containerPort;
}

/**
 * Gives an object with no labels those of its template. They are one map, as on the server, so a
 * label that a Job's template gets later shows in both.
 */
export function labelLikeTemplate(object: Fields): void {
  const labels = valueAt(object, ["spec", "template", "metadata", "labels"]);
  if (labels) (object.metadata as Fields).labels ??= labels;
}

const container: TypeDefaults = {
  always: {
    imagePullPolicy: ({ image }) => pullPolicyOf(image),
    terminationMessagePath: "/dev/termination-log",
    terminationMessagePolicy: "File",
  },
};

const files: TypeDefaults = { always: { defaultMode: 0o644 } };

/** The defaults of pods and their templates, and of ReplicationControllers. */
export const podDefaults = defaultsOf("core.v1", {
  Pod: { within: { spec: { always: { enableServiceLinks: true }, adjust: adjustPodSpec } } },
  PodSpec: {
    always: {
      dnsPolicy: "ClusterFirst",
      restartPolicy: "Always",
      schedulerName: "default-scheduler",
      securityContext: {},
      terminationGracePeriodSeconds: 30,
    },
    sometimes: { serviceAccountName: ({ serviceAccount }) => serviceAccount },
    adjust(spec) {
      if (spec.serviceAccountName) spec.serviceAccount = spec.serviceAccountName;
      roundResources("overhead")(spec);
    },
  },
  PodStatus: {
    // The server keeps only the list. Where the two disagree, `podIP` wins.
    adjust(status) {
      const first = (status.podIPs as Fields[] | undefined)?.[0]?.ip;
      if (status.podIP && status.podIP !== first) status.podIPs = [{ ip: status.podIP }];
      else if (first) status.podIP = first;
    },
  },
  Container: container,
  EphemeralContainer: container,
  ResourceRequirements: { adjust: roundResources("limits", "requests") },
  Probe: {
    always: { failureThreshold: 3, periodSeconds: 10, successThreshold: 1, timeoutSeconds: 1 },
  },
  HTTPGetAction: { always: { path: "/", port: 0, scheme: "HTTP" } },
  TCPSocketAction: { always: { port: 0 } },
  ObjectFieldSelector: { always: { apiVersion: "v1" } },
  ResourceFieldSelector: { always: { divisor: "0" } },

  Volume: {
    sometimes: { emptyDir: (volume) => (Object.keys(volume).length > 1 ? undefined : {}) },
  },
  ConfigMapVolumeSource: files,
  DownwardAPIVolumeSource: files,
  ProjectedVolumeSource: files,
  SecretVolumeSource: files,
  HostPathVolumeSource: { always: { type: "" } },
  ServiceAccountTokenProjection: { always: { expirationSeconds: 3600 } },

  ReplicationController: { adjust: labelLikeTemplate },
  ReplicationControllerSpec: {
    sometimes: { selector: (spec) => valueAt(spec, ["template", "metadata", "labels"]) },
  },
});
