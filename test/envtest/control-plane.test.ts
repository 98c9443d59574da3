import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:https";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { root } from "../support/paths.js";

const crd = (kind, plural) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${plural}.example.com` },
  spec: {
    group: "example.com",
    scope: "Cluster",
    names: { kind, plural },
    versions: [
      { name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } },
    ],
  },
});
const object = (apiVersion, kind, metadata, rest = {}) => ({ apiVersion, kind, metadata, ...rest });

const crds = [
  new URL("fixtures/crds", import.meta.url),
  join(root, "apis/authorized-key/crd.yaml"),
  crd("Gadget", "gadgets"),
];

describeWithPlane("a control plane", { crds }, (plane) => {
  async function kubectl(args, kubeconfig = plane.kubeconfigPath) {
    const all = [
      `--kubeconfig=${kubeconfig}`,
      `--cache-dir=${kubeconfig}-cache`,
      ...args.split(" "),
    ];
    return (await promisify(execFile)(plane.binaries.kubectl, all)).stdout.trim();
  }
  const whoami = async (kubeconfig) =>
    JSON.parse(await kubectl("auth whoami -o json", kubeconfig)).status.userInfo;
  const streamingList = () =>
    kubectl(
      "get --raw /api/v1/namespaces?watch=1&sendInitialEvents=true&allowWatchBookmarks=true" +
        "&resourceVersionMatch=NotOlderThan&timeoutSeconds=1",
    );

  test("serves the CRDs of folders, files and objects, and installs nothing else", async () => {
    expect(await kubectl("get widgets,authorizedkeys,gadgets,configmaps -o name")).toBe("");
  });

  test("applies CRDs and namespaces before what needs them, and again without harm", async () => {
    const objects = [
      object("example.com/v1", "Gizmo", { name: "first" }),
      object("v1", "ConfigMap", { name: "second", namespace: "late" }),
      object("v1", "ConfigMap", { generateName: "third-" }),
      object("v1", "Namespace", { name: "late" }),
      crd("Gizmo", "gizmos"),
    ];
    const stored = await plane.apply(...objects);
    expect(stored.map(({ kind }) => kind)).toEqual(objects.map(({ kind }) => kind));
    const document = await plane.connection.request({ path: "/openapi/v3/apis/example.com/v1" });
    expect(document.components.schemas).toHaveProperty(["com.example.v1.Gizmo"]);
    const [again] = await plane.apply(stored[1]);
    expect(again.metadata.uid).toBe(stored[1].metadata.uid);
  });

  test.for([
    [object("v1", "Nonesuch", { name: "a" }), "object 1: The server has no resource for Nonesuch"],
    [object("v1", "ConfigMap", { name: "a" }, { dta: {} }), /object 1: .*dta/],
    [{ metadata: { name: "a" } }, "object 1: needs both apiVersion and kind"],
    [crd("Gadget", "clashes"), /clashes.example.com was not accepted: .* already in use/],
    ["no/such/folder", "no/such/folder: no such file or folder"],
  ])("says why it cannot apply a source: %#", async ([source, message]) => {
    await expect(plane.apply(source)).rejects.toThrow(message);
  });

  test("gives a user a certificate, and no rights", async () => {
    const identity = { user: '#Zoë, "the" \\boss', groups: ["a=b", "ops"] };
    const kubeconfig = await plane.kubeconfigFor(identity);
    expect(await whoami(kubeconfig)).toMatchObject({
      username: identity.user,
      groups: [...identity.groups, "system:authenticated"],
    });
    await expect(kubectl("get secrets", kubeconfig)).rejects.toThrow("Forbidden");
  });

  test("gives a ServiceAccount a token, and the rights of its roles", async () => {
    const identity = { serviceAccount: "reader", namespace: "kube-public" };
    await expect(plane.kubeconfigFor(identity)).rejects.toMatchObject({ reason: "NotFound" });
    await kubectl("-n kube-public create serviceaccount reader");
    await kubectl("-n kube-public create role reader --verb=list --resource=pods");
    await kubectl(
      "-n kube-public create rolebinding reader --role=reader --serviceaccount=kube-public:reader",
    );
    const kubeconfig = await plane.kubeconfigFor(identity);
    await vi.waitFor(() => kubectl("get pods", kubeconfig), 20_000);
    await expect(kubectl("get secrets", kubeconfig)).rejects.toThrow("Forbidden");
  });

  test("proxies to an aggregated server, with its certificate and the caller's name", async () => {
    const { data } = JSON.parse(
      await kubectl("-n kube-system get configmap extension-apiserver-authentication -o json"),
    );
    const tls = { ...(await plane.ca.issueServer()), ca: data["requestheader-client-ca-file"] };
    const server = createServer({ ...tls, requestCert: true }, ({ socket, headers }, response) =>
      response.end(`${socket.getPeerCertificate().subject.CN} for ${headers["x-remote-user"]}`),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(async () => {
      await kubectl("delete apiservice v1.extra.example.com");
      server.close().closeAllConnections();
    });
    const service = { name: "extra", namespace: "default" };
    await plane.apply(
      object("v1", "Service", service, {
        spec: { type: "ExternalName", externalName: "localhost" },
      }),
      object(
        "apiregistration.k8s.io/v1",
        "APIService",
        { name: "v1.extra.example.com" },
        {
          spec: {
            group: "extra.example.com",
            version: "v1",
            groupPriorityMinimum: 100,
            versionPriority: 100,
            insecureSkipTLSVerify: true,
            service: { ...service, port: server.address().port },
          },
        },
      ),
    );
    const answer = await vi.waitFor(
      () => kubectl("get --raw /apis/extra.example.com/v1/things"),
      20_000,
    );
    expect(answer).toBe("front-proxy-client for admin");
  });

  test("streams lists", async () => {
    expect(await streamingList()).toContain("k8s.io/initial-events-end");
  });

  test("restarts on the same port with its data, and takes new flags", async () => {
    await plane.apply(object("v1", "Secret", { name: "kept" }));
    await plane.kill();
    await expect(kubectl("get --raw /readyz")).rejects.toThrow("refused");
    await plane.restart({
      apiServerFlags: ["--watch-cache=true", "--feature-gates=WatchList=false"],
    });
    const path = "/api/v1/namespaces/default/secrets/kept";
    expect(await plane.connection.request({ method: "GET", path })).toMatchObject({
      kind: "Secret",
    });
    await expect(streamingList()).rejects.toThrow("sendInitialEvents is forbidden");
  });
});
