import type { Connection } from "kubeloom";
import { Clientset } from "kubeloom/kubernetes";
import { inParallel } from "../subjects/in-parallel.ts";
import { workloads } from "../subjects/kinds.ts";

const NAMESPACES = 50;

/** Makes the objects of the two data sets. Each seed gives different ones. */
export function dataMaker(seed: number) {
  const random = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const below = (n: number) => Math.floor(random() * n);
  const pick = <T>(items: T[]) => items[below(items.length)];
  const hex = (n: number) => Array.from({ length: n }, () => below(16).toString(16)).join("");
  const time = () => new Date(1.76e12 + below(3e6) * 1000).toISOString().replace(".000", "");

  const container = (name: string) => ({
    name,
    image: `registry.example.com/${name}:1.${below(40)}.${below(10)}`,
    args: [`--port=${8000 + below(100)}`, `--log-level=${pick(["info", "debug"])}`],
    env: Array.from({ length: 2 + below(10) }, (_, i) => ({
      name: `SETTING_${i}_${hex(2)}`,
      value: hex(4 + below(20)),
    })),
    ports: [{ name: "http", containerPort: 8080 }],
    resources: {
      requests: { cpu: pick(["50m", "100m", "500m"]), memory: pick(["64Mi", "256Mi", "1Gi"]) },
    },
    readinessProbe: { httpGet: { path: "/healthz", port: 8080 } },
  });

  const app = (index: number) => ({
    name: `app-${index}`,
    namespace: `ns-${index % NAMESPACES}`,
    hash: hex(10),
    uid: [8, 4, 4, 4, 12].map(hex).join("-"),
    containers: Array.from({ length: pick([1, 1, 2, 3]) }, (_, i) =>
      container(`app-${index}-${i}`),
    ),
    digest: hex(64),
  });

  /** A running replica. */
  function pod({ name, namespace, hash, uid, containers, digest }: ReturnType<typeof app>) {
    const volume = `kube-api-access-${hex(5)}`;
    const node = below(500);
    const started = time();
    const podIP = `198.18.${below(250)}.${below(250)}`;
    const volumeMounts = [
      { name: volume, mountPath: "/var/run/secrets/kubernetes.io/serviceaccount", readOnly: true },
    ];
    const sources = [
      { serviceAccountToken: { expirationSeconds: 3607, path: "token" } },
      { configMap: { name: "kube-root-ca.crt" } },
    ];
    return {
      metadata: {
        name: `${name}-${hash}-${hex(8)}`,
        namespace,
        labels: { app: name, "pod-template-hash": hash, tier: `tier-${hash[0]}` },
        ownerReferences: [
          {
            apiVersion: "apps/v1",
            kind: "ReplicaSet",
            name: `${name}-${hash}`,
            uid,
            controller: true,
          },
        ],
      },
      spec: {
        nodeName: `node-${node}`,
        serviceAccountName: "default",
        containers: containers.map((each) => ({ ...each, volumeMounts })),
        volumes: [{ name: volume, projected: { sources } }],
      },
      status: {
        phase: "Running",
        hostIP: `192.0.2.${node % 250}`,
        podIP,
        podIPs: [{ ip: podIP }],
        startTime: started,
        conditions: ["PodScheduled", "Initialized", "ContainersReady", "Ready"].map((type) => ({
          type,
          status: "True",
          lastTransitionTime: started,
        })),
        containerStatuses: containers.map((each) => ({
          name: each.name,
          image: each.image,
          imageID: `${each.image}@sha256:${digest}`,
          containerID: `containerd://${hex(64)}`,
          ready: true,
          started: true,
          restartCount: 0,
          state: { running: { startedAt: started } },
        })),
      },
    };
  }

  return {
    /** Replicas of count/25 apps. Squaring makes a few apps large and many small, as in a real cluster. */
    pods(count: number) {
      const apps = Array.from({ length: Math.ceil(count / 25) }, (_, index) => app(index));
      return Array.from({ length: count }, () =>
        pod(apps[Math.floor(random() ** 2 * apps.length)]),
      );
    },
    /** Custom resources whose specs all differ: the hard case for sharing. */
    workloads: (count: number) =>
      Array.from({ length: count }, (_, index) => {
        const { name, namespace, hash, containers } = app(index);
        const ready = {
          type: "Ready",
          status: "True",
          reason: "Reconciled",
          message: `revision ${hex(12)} is live`,
          lastTransitionTime: time(),
        };
        return {
          metadata: { name, namespace, labels: { app: name, hash } },
          spec: { replicas: below(20), containers },
          status: { observedGeneration: 1, conditions: [ready] },
        };
      }),
    time,
    hex,
    below,
  };
}

const open = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

export const workloadCrd = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${workloads.plural}.${workloads.group}` },
  spec: {
    group: workloads.group,
    scope: workloads.scope,
    names: { plural: workloads.plural, kind: workloads.kind },
    versions: [
      {
        name: workloads.version,
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: {
          openAPIV3Schema: {
            type: "object",
            properties: {
              spec: {
                type: "object",
                properties: {
                  replicas: { type: "integer" },
                  containers: { type: "array", items: open },
                },
              },
              status: open,
            },
          },
        },
      },
    ],
  },
};

/**
 * Creates objects, and gives each its status as a second manager. Half of the statuses come later,
 * as in a slow roll-out, so that neighbours differ in the times and order of their `managedFields`.
 */
export async function store(connection: Connection, resource, objects): Promise<void> {
  const namespaces = new Clientset(connection).coreV1.namespaces();
  await inParallel(NAMESPACES, 8, (index) =>
    namespaces.apply({ metadata: { name: `ns-${index}` } }, { fieldManager: "deployer" }),
  );
  const later = [];
  await inParallel(objects.length, 16, async (index) => {
    const { status, ...object } = objects[index];
    const client = connection.client(resource, object.metadata.namespace);
    await client.create(object, { fieldManager: "deployer" });
    if (!status) return;
    const report = () =>
      client.patchStatus(object.metadata.name, { status }, { fieldManager: "agent" });
    if (index % 2 === 0) await report();
    else later.push(report);
  });
  await inParallel(later.length, 16, (index) => later[index]());
}
