// Ordinary objects of other shapes than pods, to show what the cache does with what it was not tuned for.
import type { Connection } from "kubeloom";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { events, nodes, secrets } from "kubeloom/kubernetes/core/v1";
import { inParallel } from "../subjects/in-parallel.ts";
import { type dataMaker, store } from "./data.js";

type Data = ReturnType<typeof dataMaker>;

/** Objects of one kind, and how to put them on a server. */
export interface Shape {
  name: string;
  resource: object;
  count: number;
  store(connection: Connection, data: Data, count: number): Promise<void>;
}

const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

const place = (index: number) => ({ name: `item-${index}`, namespace: `ns-${index % 50}` });

function node({ hex, below, time }: Data, images: object[], index: number) {
  const name = `node-${index}`;
  const size = { cpu: "16", memory: `${65_000_000 + below(9000)}Ki`, pods: "110" };
  const labels = { "kubernetes.io/hostname": name, "topology.kubernetes.io/zone": `z${below(3)}` };
  return {
    metadata: { name, labels },
    spec: { podCIDR: `10.${index >> 8}.${index & 255}.0/24`, providerID: `cloud://${hex(17)}` },
    status: {
      capacity: size,
      allocatable: size,
      addresses: [{ type: "Hostname", address: name }],
      conditions: ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map((type) => ({
        type,
        status: type === "Ready" ? "True" : "False",
        reason: `Kubelet${type}`,
        message: `the kubelet has checked ${type}`,
        lastHeartbeatTime: time(),
        lastTransitionTime: time(),
      })),
      nodeInfo: { machineID: hex(32), bootID: hex(32), kubeletVersion: "v1.34.3" },
      // Each node has pulled about 40 of the cluster's images.
      images: images.filter(() => below(5) === 0),
    },
  };
}

async function storeDeployments(connection: Connection, data: Data, count: number) {
  const objects = data.workloads(count).map(({ metadata, spec: { containers } }) => ({
    metadata,
    spec: {
      selector: { matchLabels: metadata.labels },
      template: { metadata: { labels: metadata.labels }, spec: { containers } },
    },
    status: { observedGeneration: 1, replicas: 2, readyReplicas: 2 },
  }));
  await store(connection, deployments, objects);
  const edits = {
    autoscaler: () => ({ spec: { replicas: 2 + data.below(20) } }),
    releaser: () => ({ metadata: { annotations: { revision: data.hex(40) } } }),
    restarter: () => ({ spec: { template: { metadata: { annotations: { at: data.time() } } } } }),
  };
  for (const [fieldManager, edit] of Object.entries(edits)) {
    await inParallel(count, 16, (index) => {
      const { name, namespace } = objects[index].metadata;
      return connection.client(deployments, namespace).patch(name, edit(), { fieldManager });
    });
  }
}

export const shapes: Shape[] = [
  {
    name: "Secrets of 1 MB",
    resource: secrets,
    count: 50,
    store: (connection, { hex }, count) =>
      store(
        connection,
        secrets,
        times(count, (index) => ({
          metadata: place(index),
          data: { release: hex(1000).repeat(1000) },
        })),
      ),
  },
  {
    name: "Nodes",
    resource: nodes,
    count: 1000,
    store(connection, data, count) {
      const images = times(200, (index) => {
        const image = `registry.example.com/app-${index}`;
        const names = [`${image}@sha256:${data.hex(64)}`, `${image}:1.${data.below(40)}`];
        return { names, sizeBytes: data.below(1e9) };
      });
      return store(
        connection,
        nodes,
        times(count, (index) => node(data, images, index)),
      );
    },
  },
  {
    name: "Events",
    resource: events,
    count: 5000,
    store: (connection, { hex, below, time }, count) =>
      store(
        connection,
        events,
        times(count, (index) => ({
          metadata: place(index),
          involvedObject: { kind: "Pod", ...place(index), uid: hex(32) },
          reason: ["Pulled", "Created", "Started"][below(3)],
          message: `Pulled registry.example.com/app-${below(400)} in ${below(9000)}ms`,
          source: { component: "kubelet", host: `node-${below(500)}` },
          firstTimestamp: time(),
          lastTimestamp: time(),
          count: 1 + below(5),
          type: "Normal",
        })),
      ),
  },
  {
    name: "Deployments with five managers",
    resource: deployments,
    count: 1000,
    store: storeDeployments,
  },
];
