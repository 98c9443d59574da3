// What `kubectl get` shows for the built-in kinds that people look at most. The rest show their age.
import { age, type Column, NAME } from "../../../apiserver/table/columns.js";
import { jsonPath } from "../../../apiserver/table/json-path.js";
import type { UnknownObject } from "../../../meta/object.js";
import { formatSelector } from "../../../meta/selectors.js";
import type { Fields } from "../../../util/json.js";

type Cell = (object: UnknownObject) => string | number;

const NONE = "<none>";
const all = <T = string>(object: unknown, path: string): T[] => jsonPath(path)(object) as T[];
const one = <T = string>(object: unknown, path: string): T | undefined => all<T>(object, path)[0];

const text =
  (path: string, otherwise = ""): Cell =>
  (object) =>
    all(object, path).join() || otherwise;
const count =
  (path: string): Cell =>
  (object) =>
    one<number>(object, path) ?? 0;
const size =
  (...paths: string[]): Cell =>
  (object) =>
    paths.flatMap((path) => all(object, path)).length;
const since =
  (path: string, otherwise = NONE): Cell =>
  (object) =>
    one(object, path) ? age(one(object, path)) : otherwise;
const ratio =
  (part: Cell, whole: Cell): Cell =>
  (object) =>
    `${part(object)}/${whole(object)}`;
const pairs =
  (path: string): Cell =>
  (object) =>
    formatSelector({ matchLabels: one<Record<string, string>>(object, path) ?? {} }) || NONE;
const holds = (object: UnknownObject, type: string): boolean =>
  one(object, `.status.conditions[?(@.type=="${type}")].status`) === "True";
const unlessDeleted =
  (cell: Cell): Cell =>
  (object) =>
    object.metadata.deletionTimestamp ? "Terminating" : cell(object);

/** A name that ends in `*` is shown only by `-o wide`. */
function columns(cells: Record<string, Cell>): Column[] {
  return Object.entries(cells).map(([name, cell]) => {
    if (name === NAME.name) return NAME;
    return {
      name: name.replace("*", ""),
      type: "string",
      priority: Number(name.endsWith("*")),
      cell,
    };
  });
}

const Name = NAME.cell as Cell;
const Age = since(".metadata.creationTimestamp");
const ready = ratio(count(".status.readyReplicas"), count(".spec.replicas"));
const containers = {
  "Containers*": text(".spec.template.spec.containers[*].name"),
  "Images*": text(".spec.template.spec.containers[*].image"),
};
const selector: Cell = (object) =>
  formatSelector(one<Fields>(object, ".spec.selector") ?? {}) || NONE;
const binding = columns({ Name, Role: ratio(text(".roleRef.kind"), text(".roleRef.name")), Age });
const ACCESS_MODES: Fields = {
  ReadWriteOnce: "RWO",
  ReadOnlyMany: "ROX",
  ReadWriteMany: "RWX",
  ReadWriteOncePod: "RWOP",
};

/** The columns of built-in kinds, by `apiVersion` and plural. */
export const BUILT_IN_COLUMNS: Readonly<Record<string, readonly Column[]>> = {
  "v1 configmaps": columns({ Name, Data: size(".data.*", ".binaryData.*"), Age }),
  "v1 secrets": columns({ Name, Type: text(".type"), Data: size(".data.*"), Age }),
  "v1 namespaces": columns({ Name, Status: text(".status.phase"), Age }),
  "v1 events": columns({
    "Last Seen": (event) =>
      age(event.lastTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp),
    Type: text(".type"),
    Reason: text(".reason"),
    Object: ratio(
      (event) => `${text(".involvedObject.kind")(event)}`.toLowerCase(),
      text(".involvedObject.name"),
    ),
    Message: text(".message"),
  }),
  "v1 nodes": columns({
    Name,
    Status: (node) => (holds(node, "Ready") ? "Ready" : "NotReady"),
    Age,
    Version: text(".status.nodeInfo.kubeletVersion"),
  }),
  "v1 pods": columns({
    Name,
    Ready: ratio(size(".status.containerStatuses[?(@.ready==true)]"), size(".spec.containers[*]")),
    Status: unlessDeleted(
      (pod) =>
        one(pod, ".status.containerStatuses[*].state.*.reason") ??
        one(pod, ".status.reason") ??
        text(".status.phase")(pod),
    ),
    Restarts: (pod) =>
      `${all<number>(pod, ".status.containerStatuses[*].restartCount").reduce((a, b) => a + b, 0)}`,
    Age,
    "IP*": text(".status.podIP", NONE),
    "Node*": text(".spec.nodeName", NONE),
  }),
  "v1 services": columns({
    Name,
    Type: text(".spec.type"),
    "Cluster-IP": text(".spec.clusterIP", NONE),
    "External-IP": (service) =>
      [
        ".status.loadBalancer.ingress[*].ip",
        ".status.loadBalancer.ingress[*].hostname",
        ".spec.externalIPs[*]",
        ".spec.externalName",
      ]
        .flatMap((path) => all(service, path))
        .join() || (one(service, ".spec.type") === "LoadBalancer" ? "<pending>" : NONE),
    "Port(s)": (service) =>
      all<{ port: number; nodePort?: number; protocol: string }>(service, ".spec.ports[*]")
        .map(
          ({ port, nodePort, protocol }) => `${port}${nodePort ? `:${nodePort}` : ""}/${protocol}`,
        )
        .join() || NONE,
    Age,
    "Selector*": pairs(".spec.selector"),
  }),
  "v1 persistentvolumeclaims": columns({
    Name,
    Status: unlessDeleted(text(".status.phase")),
    Volume: text(".spec.volumeName"),
    Capacity: text(".status.capacity.storage"),
    "Access Modes": (claim) =>
      all(claim, ".status.accessModes[*]")
        .map((mode) => ACCESS_MODES[mode])
        .join(),
    StorageClass: text(".spec.storageClassName"),
    Age,
  }),
  "apps/v1 deployments": columns({
    Name,
    Ready: ready,
    "Up-to-date": count(".status.updatedReplicas"),
    Available: count(".status.availableReplicas"),
    Age,
    ...containers,
    "Selector*": selector,
  }),
  "apps/v1 statefulsets": columns({ Name, Ready: ready, Age, ...containers }),
  "apps/v1 replicasets": columns({
    Name,
    Desired: count(".spec.replicas"),
    Current: count(".status.replicas"),
    Ready: count(".status.readyReplicas"),
    Age,
    ...containers,
    "Selector*": selector,
  }),
  "apps/v1 daemonsets": columns({
    Name,
    Desired: count(".status.desiredNumberScheduled"),
    Current: count(".status.currentNumberScheduled"),
    Ready: count(".status.numberReady"),
    "Up-to-date": count(".status.updatedNumberScheduled"),
    Available: count(".status.numberAvailable"),
    "Node Selector": pairs(".spec.template.spec.nodeSelector"),
    Age,
    ...containers,
    "Selector*": selector,
  }),
  "batch/v1 jobs": columns({
    Name,
    Status: (job) =>
      ["Complete", "Failed", "Suspended"].find((type) => holds(job, type)) ?? "Running",
    Completions: ratio(count(".status.succeeded"), text(".spec.completions", "1")),
    Duration: (job) =>
      one(job, ".status.startTime")
        ? age(one(job, ".status.startTime"), one(job, ".status.completionTime"))
        : "",
    Age,
    ...containers,
  }),
  "batch/v1 cronjobs": columns({
    Name,
    Schedule: text(".spec.schedule"),
    Timezone: text(".spec.timeZone", NONE),
    Suspend: (cronJob) => (one(cronJob, ".spec.suspend") ? "True" : "False"),
    Active: size(".status.active[*]"),
    "Last Schedule": since(".status.lastScheduleTime"),
    Age,
  }),
  "networking.k8s.io/v1 ingresses": columns({
    Name,
    Class: text(".spec.ingressClassName", NONE),
    Hosts: text(".spec.rules[*].host", "*"),
    Address: text(".status.loadBalancer.ingress[*].ip"),
    Ports: (ingress) => (one(ingress, ".spec.tls[0]") ? "80, 443" : "80"),
    Age,
  }),
  "policy/v1 poddisruptionbudgets": columns({
    Name,
    "Min Available": text(".spec.minAvailable", "N/A"),
    "Max Unavailable": text(".spec.maxUnavailable", "N/A"),
    "Allowed Disruptions": count(".status.disruptionsAllowed"),
    Age,
  }),
  "coordination.k8s.io/v1 leases": columns({ Name, Holder: text(".spec.holderIdentity"), Age }),
  "rbac.authorization.k8s.io/v1 rolebindings": binding,
  "rbac.authorization.k8s.io/v1 clusterrolebindings": binding,
};
