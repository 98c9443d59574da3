// Compiled, never run. Each `@ts-expect-error` marks a line that must not compile.
import {
  type Cached,
  clone,
  type Connection,
  dropManagedFields,
  type KubernetesObject,
  type Stored,
} from "kubeloom";
import { isConditionTrue } from "kubeloom/controller";
import { Clientset, SharedInformerFactory } from "kubeloom/kubernetes";
import { type Deployment, deployments } from "kubeloom/kubernetes/apps/v1";
import type { Container, Pod } from "kubeloom/kubernetes/core/v1";
import { Webhooks } from "kubeloom/webhook";

declare const connection: Connection;
declare const desired: Deployment;
const { appsV1, authorizationV1, batchV1, coreV1, discoveryV1 } = new Clientset(connection);
const factory = new SharedInformerFactory(connection);
const client = appsV1.deployments("default");
const read = await client.get("web");
const cached = factory.apps.v1.deployments().lister.namespace("default").get("web")!;

// What the server fills in.
for (const { metadata, spec, status } of [read, cached]) {
  [metadata.generation, spec.replicas] satisfies number[];
  spec.template.spec.containers.map((each) => each.imagePullPolicy) satisfies string[];
  status satisfies object;
  // @ts-expect-error Zero is left out.
  status.replicas satisfies number;
  // @ts-expect-error A pod gets this default, and a template does not.
  spec.template.spec.enableServiceLinks satisfies boolean;
}
(await coreV1.pods("default").get("a")).spec.enableServiceLinks satisfies boolean;
(await coreV1.services("default").get("a")).spec.type satisfies string;
(await batchV1.jobs("default").get("a")).spec.backoffLimit satisfies number;
// @ts-expect-error A job's template does not get a Job's defaults.
(await batchV1.cronJobs("default").get("a")).spec.jobTemplate.spec.backoffLimit satisfies number;
// @ts-expect-error A Service has no generation.
(await coreV1.services("default").get("a")).metadata.generation satisfies number;
// @ts-expect-error An empty list of endpoints is null.
(await discoveryV1.endpointSlices("default").get("a")).endpoints.length satisfies number;
// @ts-expect-error Only the metadata was asked for.
void (await client.getMetadata("web")).spec;
isConditionTrue(cached, "Available");

// A read is edited and written back.
read.spec.template.spec.containers.push({ name: "proxy" });
read.spec.template.spec.containers = [{ name: "proxy" }];
read.spec = desired.spec;
clone(cached).spec.template.spec.containers.push({ name: "proxy" });
clone(cached).spec = desired.spec;
clone(cached).metadata.namespace satisfies string;
clone({ ...cached, extra: 1 }).extra satisfies number;
// @ts-expect-error A copy of what was never read has no defaults.
void clone(desired).spec.replicas;
read satisfies Deployment;
read.spec.template.spec.containers satisfies Container[];
await client.update({ ...cached, spec: { ...cached.spec, replicas: 2 } });
export const asKind = <T extends KubernetesObject>(object: Stored<T>): T => object;
export const nameOf = <T extends KubernetesObject>(object: Stored<T>): string =>
  object.metadata.name;

declare const narrowed: Stored<Deployment & { extra: number }>;
narrowed.extra satisfies number;
declare const reduced: Stored<Omit<Deployment, "status">>;
// @ts-expect-error What was taken out does not come back.
void reduced.status;

// Reviews and dry runs.
const review = await authorizationV1.selfSubjectAccessReviews().create({ spec: {} });
review.status.allowed satisfies boolean;
// @ts-expect-error A review is not stored.
review.metadata?.uid satisfies string;
(await client.create(desired)).metadata.resourceVersion satisfies string;
const dry = await client.create(desired, { dryRun: true });
dry.spec.replicas satisfies number;
// @ts-expect-error Nor is a dry run.
dry.metadata.resourceVersion satisfies string;

// Transforms.
factory.core.v1.pods({ transform: dropManagedFields });
factory.core.v1.pods({ transform: (pod) => void (pod.status = {}) });
// @ts-expect-error Readers of the cache count on it.
factory.core.v1.pods({ transform: (pod) => void delete pod.status });
// @ts-expect-error And on the defaults within.
factory.core.v1.pods({ transform: (pod) => void (pod.spec = { containers: [] }) });
void new SharedInformerFactory(connection, { transform: dropManagedFields });
void new SharedInformerFactory(connection, {
  transform: (any) => void delete any.metadata.annotations,
});
void new SharedInformerFactory(connection, {
  transform: (any) => ({ ...any, metadata: { ...any.metadata, annotations: {} } }),
});
void new SharedInformerFactory(connection, {
  // @ts-expect-error A factory's transform gets pods too.
  transform: ({ apiVersion, kind, metadata }) => ({ apiVersion, kind, metadata }),
});

// Webhooks.
new Webhooks()
  .validate(deployments, ({ metadata, spec }, { previous }) => {
    [metadata.name, spec.strategy.type] satisfies string[];
    previous!.spec.replicas satisfies number;
    // @ts-expect-error A new object has none yet.
    metadata.resourceVersion satisfies string;
  })
  .default(deployments, (draft) => {
    delete draft.spec?.replicas;
    // @ts-expect-error A draft promises nothing.
    void draft.spec.replicas;
  });

// Words.
declare const pod: Cached<Pod>;
// @ts-expect-error Not a condition's status.
pod.status.conditions?.some(({ status }) => status === "true");
await client.list({ labelSelector: { matchExpressions: [{ key: "a", operator: "Exists" }] } });
await client.list({ labelSelector: cached.spec.selector });
// @ts-expect-error Not an operator.
await client.list({ labelSelector: { matchExpressions: [{ key: "a", operator: "in" }] } });
// @ts-expect-error Nor in an object.
read.spec.selector.matchExpressions = [{ key: "a", operator: "in" }];

// Plain parts go into a read, whether or not the server always fills their place.
declare const container: Container;
declare const replicas: number | undefined;
for (const { spec } of [await client.get("web"), clone(cached)]) {
  const pod = spec.template.spec;
  spec.replicas = replicas;
  pod.initContainers = [container];
  pod.containers[0]!.livenessProbe = { httpGet: { port: 80 } };
  pod.containers[0]!.ports = [{ containerPort: 80 }];
  (pod.volumes ??= []).push({ name: "a", configMap: { name: "a" } });
  if (pod.hostNetwork && pod.dnsPolicy === "None") pod.volumes = [{ name: "a", secret: {} }];
  if (!pod.volumes) pod.volumes = [{ name: "a", secret: {} }];
  if (!pod.containers.includes(container)) pod.containers = pod.containers.concat([container]);
  delete pod.volumes;
  // @ts-expect-error What is set is still checked.
  pod.initContainers = [{ name: "a", imagePullPolicy: "Alwys" }];
  // @ts-expect-error And an optional part may still be absent.
  void pod.containers[1]!.readinessProbe.periodSeconds;
  pod.containers[1]!.readinessProbe!.periodSeconds satisfies number;
}
// @ts-expect-error A cached object stays frozen.
cached.spec.template.spec.volumes = [];

// A kind that the server works out when it is asked.
const components = coreV1.componentStatuses();
for (const { metadata } of [await components.get("etcd-0"), ...(await components.list()).items]) {
  metadata.name satisfies string;
  // @ts-expect-error It is not stored.
  metadata.uid satisfies string;
}
// @ts-expect-error Nor is its metadata.
(await components.getMetadata("etcd-0")).metadata.resourceVersion satisfies string;

// A list that was read still gives its items' defaults to code for any list.
declare const first: <Item>(items: Item[]) => Item;
first((await client.get("web")).spec.template.spec.containers).imagePullPolicy satisfies string;
