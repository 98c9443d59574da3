// Compiled, never run. Each `@ts-expect-error` marks a line that must not compile.
import type { Connection, InformerCache, KubernetesObject, Resource } from "kubeloom";
import type { Manager } from "kubeloom/controller";
import { SharedInformerFactory } from "kubeloom/kubernetes";
import type { CustomResourceDefinition } from "kubeloom/kubernetes/apiextensions.k8s.io/v1";
import { type Deployment, deployments } from "kubeloom/kubernetes/apps/v1";
import { pods } from "kubeloom/kubernetes/core/v1";
import type { Review } from "kubeloom/webhook";

declare const index: number;
declare const text: string;

// The paths of a review.
declare const review: Review<Deployment>;
review.invalid("spec.replicas", "");
review.invalid("spec.template.spec.containers[0].ports[1].name", "");
review.invalid(`spec.template.spec.containers[${index}].image`, "");
review.invalid(`spec.template.spec.containers[${text}].resources.limits[cpu]`, "");
review.invalid("metadata.labels[app.kubernetes.io/name]", "");
review.invalid("metadata.labels.app.kubernetes.io/name", "");
review.invalid(`spec.${text}`, "");
review.invalid(`${text}.image`, "");
review.invalid(`spec.template${text}`, "");
review.invalid(`spec.template.spec.containers${text}`, "");
review.invalid("spec." + text, "");
review.invalid(text, "");
// @ts-expect-error A misspelt field.
review.invalid("spec.replcias", "");
// @ts-expect-error One after an index.
review.invalid("spec.template.spec.containers[0].imgae", "");
// @ts-expect-error One after an index that is known at run time.
review.invalid(`spec.template.spec.containers[${index}].imgae`, "");
// @ts-expect-error One before it.
review.invalid(`spec.template.spec.contianers[${index}].image`, "");
// @ts-expect-error One in the metadata.
review.invalid("metadata.lables[team]", "");
// @ts-expect-error A number has no fields.
review.invalid("spec.replicas.count", "");

declare const recursive: Review<CustomResourceDefinition>;
recursive.invalid("spec.versions[0].schema.openAPIV3Schema.properties[spec].not.type", "");
// @ts-expect-error A misspelt field in a map's value.
recursive.invalid("spec.versions[0].schema.openAPIV3Schema.properties[spec].tpye", "");

declare const untyped: Review;
untyped.invalid("spec.anything[0].at.all", "");
export function forAnyKind<T extends KubernetesObject>({ invalid }: Review<T>): void {
  invalid("metadata.labels[team]", "");
  invalid(text, "");
}

// The paths of field selectors.
declare const connection: Connection;
declare const cache: InformerCache;
declare const manager: Manager;
declare const unknownKind: Resource;
const factory = new SharedInformerFactory(connection);
const controller = manager.controller(deployments);
const onNode = { fieldSelector: { "spec.nodeName": "a" } };
factory.core.v1.pods(onNode);
factory.core.v1.pods({
  fieldSelector: { "status.phase": { not: "Failed" }, "metadata.name": "a" },
});
factory.core.v1.pods({ fieldSelector: `spec.nodeName=${text}` });
cache.metadataInformer(pods, onNode);
cache.informer(unknownKind, onNode);
manager.controller(pods, onNode);
controller.owns(pods, onNode).reads(pods, onNode);
controller.watches(pods, () => [], onNode).watchesMetadata(pods, () => [], onNode);
export const named = <R extends Resource>(resource: R): unknown =>
  cache.informer(resource, { fieldSelector: { "metadata.name": "a" } });
// @ts-expect-error A misspelt path.
factory.core.v1.pods({ fieldSelector: { "spec.nodename": "a" } });
// @ts-expect-error Another kind's path.
factory.apps.v1.deployments({ fieldSelector: { "spec.nodeName": "a" } });
// @ts-expect-error In a cache.
cache.informer(pods, { fieldSelector: { "spec.nodename": "a" } });
// @ts-expect-error For metadata alone.
cache.metadataInformer(pods, { fieldSelector: { "spec.nodename": "a" } });
// @ts-expect-error In a controller.
manager.controller(pods, { fieldSelector: { "spec.nodename": "a" } });
// @ts-expect-error In what it owns.
controller.owns(pods, { fieldSelector: { "spec.nodename": "a" } });
// @ts-expect-error In what it reads.
controller.reads(pods, { fieldSelector: { "spec.nodename": "a" } });
// @ts-expect-error In what it watches.
controller.watches(pods, () => [], { fieldSelector: { "spec.nodename": "a" } });
// @ts-expect-error In the metadata that it watches.
controller.watchesMetadata(pods, () => [], { fieldSelector: { "spec.nodename": "a" } });
