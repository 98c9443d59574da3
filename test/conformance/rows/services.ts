import { expect } from "vitest";
import { isInvalid, ownersOf, ownWords, row, specOf, succeeds } from "./row.js";

const ports = [{ name: "web", port: 80 }];
const nodePortsOf = (spec) => spec.ports.map(({ nodePort }) => nodePort);

export default [
  row("gives each an address and node ports of its own, which nobody owns", async ({ client }) => {
    const services = client("services");
    const spec = { type: "LoadBalancer", externalTrafficPolicy: "Local", ports };
    const both = [
      await services.given({ spec }),
      await services.given({ metadata: { name: "b" }, spec }),
    ];
    const given = both.flatMap(({ spec }) => [
      spec.clusterIP,
      spec.healthCheckNodePort,
      ...nodePortsOf(spec),
    ]);
    expect(new Set(given.filter(Boolean)).size).toBe(6);
    expect(JSON.stringify(ownersOf(both[0]))).not.toMatch(/clusterIP|:nodePort|healthCheck/);
  }),
  row(
    "keeps them through a write that leaves them out, which changes nothing",
    async ({ client }) => {
      const services = client("services");
      const spec = { type: "LoadBalancer", externalTrafficPolicy: "Local", ports };
      const created = await services.given({ spec });
      expect(await succeeds(services.put({ spec }))).toEqual(created);
      const renumbered = await specOf(
        services.merge({ spec: { ports: [{ name: "web", port: 81 }] } }),
      );
      expect(nodePortsOf(renumbered)).toEqual(nodePortsOf(created.spec));
    },
  ),
  row("gives the protocols of one port the same node port", async ({ client }) => {
    const twins = [...ports, { name: "udp", port: 80, protocol: "UDP" }];
    const spec = await specOf(
      client("services").create({ spec: { type: "NodePort", ports: twins } }),
    );
    expect(new Set(nodePortsOf(spec))).toEqual(new Set([expect.any(Number)]));
  }),
  row(
    "keeps clusterIP as it is",
    async ({ client }) => {
      const services = client("services");
      await services.given({ spec: { ports } });
      for (const clusterIP of ["None", "10.96.0.30"])
        await isInvalid(services.merge({ spec: { clusterIP } }), "spec.clusterIPs[0]");
    },
    ownWords,
  ),
  row("refuses an address or a node port until its holder lets it go", async ({ client }) => {
    const services = client("services");
    const address = { clusterIP: "10.96.0.31", ports };
    const port = { type: "NodePort", ports: [{ port: 80, nodePort: 30_031 }] };
    await services.given({ spec: { ...address, ...port } });
    const create = (name, spec) => services.create({ metadata: { name }, spec });
    await isInvalid(create("b", address), "spec.clusterIPs");
    await isInvalid(create("c", port), "spec.ports[0].nodePort");
    await succeeds(services.merge({ spec: { type: "ClusterIP" } }));
    await succeeds(create("c", port));
    await succeeds(services.delete());
    await succeeds(create("b", address));
  }),
  row("refuses an address or a node port outside the cluster's ranges", async ({ client }) => {
    const create = (spec) => client("services").create({ spec });
    await isInvalid(create({ clusterIP: "192.0.2.1", ports }), "spec.clusterIPs");
    await isInvalid(
      create({ type: "NodePort", ports: [{ port: 80, nodePort: 80 }] }),
      "spec.ports[0].nodePort",
    );
  }),
  row("adds and drops what goes with a type as that changes", async ({ client }) => {
    const services = client("services");
    const change = (spec) => specOf(services.merge({ spec }));
    const { spec: plain } = await services.given({ spec: { ports } });
    const balanced = await change({ type: "LoadBalancer", externalTrafficPolicy: "Local" });
    expect(balanced).toMatchObject({
      clusterIP: plain.clusterIP,
      healthCheckNodePort: expect.any(Number),
      ports: [{ nodePort: expect.any(Number) }],
    });
    const status = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } };
    await succeeds(services.merge({ status }, { sub: "status" }), {
      status: { loadBalancer: { ingress: [{ ipMode: "VIP" }] } },
    });
    expect(await change({ type: "ClusterIP" })).toEqual(plain);
    expect((await succeeds(services.get())).status).toEqual({ loadBalancer: {} });
    expect(await change({ type: "ExternalName", externalName: "example.com" })).not.toHaveProperty(
      "clusterIP",
    );
    expect(await change({ type: "ClusterIP" })).toHaveProperty("clusterIP");
  }),
];
