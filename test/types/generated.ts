// Compiled, never run. Each `@ts-expect-error` marks a line that must not compile.
import "./reads.js";
import { ALL_NAMESPACES, clone, type Connection, type UnknownObject } from "kubeloom";
import { Clientset, SharedInformerFactory } from "kubeloom/kubernetes";
import type { CustomResourceDefinition } from "kubeloom/kubernetes/apiextensions.k8s.io/v1";
import type { Deployment, StatefulSet } from "kubeloom/kubernetes/apps/v1";
import type { ConfigMap, PersistentVolumeClaim, Secret } from "kubeloom/kubernetes/core/v1";
import { FakeClientset } from "kubeloom/kubernetes/fake";
import * as examples from "../../generated/examples/index.js";

declare const connection: Connection;
declare const secret: Secret;
declare const deployment: Deployment;
declare const claim: PersistentVolumeClaim;
declare const crd: CustomResourceDefinition;
const { coreV1, appsV1, apiextensionsV1, authenticationV1 } = new Clientset(connection);
const { firewalldV1, nodeV1alpha1 } = new examples.Clientset(connection);
const factory = new SharedInformerFactory(connection);
const ports = firewalldV1.ports("default");

// A generated type passes where any fields do, as in an embedded resource.
deployment satisfies UnknownObject;
(await appsV1.deployments("default").get("web")) satisfies UnknownObject;
deployment.spec satisfies { [key: string]: unknown } | undefined;

// Fields.
await ports.create({ metadata: { name: "ssh" }, spec: { port: 22 } });
// @ts-expect-error A misspelt field.
await ports.create({ metadata: { name: "ssh" }, spec: { prot: 22 } });
// @ts-expect-error A misspelt field in a patch.
await ports.patch("ssh", { spec: { prot: 22 } });
// @ts-expect-error A misspelt field in a read.
void (await ports.get("ssh")).spec?.prot;
// @ts-expect-error A required field is missing.
await nodeV1alpha1.authorizedKeys().create({ metadata: { name: "ops" }, data: {} });
// @ts-expect-error Not one of the enum's values.
await coreV1.services("default").patch("web", { spec: { type: "Balancer" } });
export const uid: string = (await ports.get("ssh")).metadata.uid;

// Scope.
// @ts-expect-error A namespace on a cluster-scoped kind.
nodeV1alpha1.authorizedKeys("default");
// @ts-expect-error No namespace on a namespaced kind.
firewalldV1.ports();
await firewalldV1.ports(ALL_NAMESPACES).list();
// @ts-expect-error A name means nothing across namespaces.
await firewalldV1.ports(ALL_NAMESPACES).get("ssh");

// Verbs and subresources.
await appsV1.deployments("default").updateStatus(deployment);
await appsV1.deployments("default").getScale("web");
// @ts-expect-error No status subresource.
await ports.updateStatus(await ports.get("ssh"));
// @ts-expect-error No scale subresource.
await appsV1.daemonSets("default").getScale("web");
await authenticationV1.tokenReviews().create({ spec: { token: "a" } });
// @ts-expect-error Reviews can only be created.
await authenticationV1.tokenReviews().list();
// @ts-expect-error Namespaces cannot be deleted as a collection.
await coreV1.namespaces().deleteCollection({});
// @ts-expect-error What cannot be watched has no informer.
factory.core.v1.componentStatuses();
await coreV1.configMaps("default").patch("a", {}, { type: "strategic" });
// @ts-expect-error Custom resources take no strategic merge patch.
await ports.patch("ssh", {}, { type: "strategic" });

// Cached objects.
const cached = factory.apps.v1.deployments().lister.namespace("default").get("web")!;
// @ts-expect-error A write to a cached object.
cached.metadata.name = "other";
// @ts-expect-error A write deep within one.
cached.spec?.template.spec?.containers.pop();
// @ts-expect-error Applying it would take over every field.
await appsV1.deployments("default").apply(cached, { fieldManager: "me" });
await appsV1.deployments("default").update(cached);
clone(cached).spec?.template.spec?.containers.pop();

// Kinds.
// @ts-expect-error One kind passed as another.
await coreV1.configMaps("default").create(secret);
// @ts-expect-error One kind assigned to another.
export const configMap: ConfigMap = secret;
new FakeClientset([secret, cached]);
// @ts-expect-error A seed of a kind that the fake does not serve.
new FakeClientset([await ports.get("ssh")]);

// A kind within another needs no type, and may have it.
export const claims: NonNullable<StatefulSet["spec"]>["volumeClaimTemplates"] = [
  { spec: {} },
  claim,
];

// Recursive types.
const definitions = apiextensionsV1.customResourceDefinitions();
await definitions.create(crd);
const cachedCrd = factory.apiextensions.v1.customResourceDefinitions().lister.get("a")!;
await definitions.update(cachedCrd);
const schema = cachedCrd.spec.versions[0]?.schema?.openAPIV3Schema;
export const nested: string | undefined = schema?.properties?.spec?.not?.allOf?.[0]?.type;
// @ts-expect-error Items are a schema or a list of them.
crd.spec.versions[0]!.schema = { openAPIV3Schema: { items: "string" } };
