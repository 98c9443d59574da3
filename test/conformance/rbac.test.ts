// The same requests under the same rules, on the fake and on a real apiserver.
import { connect } from "kubeloom";
import { FakeServer } from "kubeloom/testing";
import { expect, test } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { schemas } from "./servers.js";

const RBAC = "rbac.authorization.k8s.io";
const rule = (group, resources, verbs, resourceNames?) => ({
  apiGroups: [group],
  resources: resources.split(" "),
  verbs: verbs.split(" "),
  ...(resourceNames && { resourceNames }),
});

const everywhere = [
  rule("", "configmaps", "get"),
  rule("apps", "*/scale", "get"),
  rule("*", "leases", "*"),
  rule(RBAC, "clusterroles", "create"),
];
const inTeam = [
  rule("", "configmaps", "list patch"),
  rule("", "secrets", "get list watch create", ["mine"]),
  rule("", "services", "update"),
  rule("", "namespaces", "get"),
  rule(RBAC, "roles rolebindings", "create"),
  rule(RBAC, "roles", "bind", ["bindable"]),
];

const rbac = (kind, metadata, rest) => ({ apiVersion: `${RBAC}/v1`, kind, metadata, ...rest });
const binding = (name, kind, role) => ({
  metadata: { name },
  roleRef: { apiGroup: RBAC, kind, name: role },
  subjects: [{ kind: "ServiceAccount", name: "test", namespace: "default" }],
});
const bound = (kind, namespace, rules) => {
  const metadata = { name: "test", namespace };
  return [
    rbac(kind, metadata, { rules }),
    rbac(`${kind}Binding`, metadata, { ...binding("", kind, "test"), metadata }),
  ];
};
const strong = { rules: [rule("", "pods", "get delete")] };
const objects = [
  { apiVersion: "v1", kind: "Namespace", metadata: { name: "team" } },
  { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "test", namespace: "default" } },
  { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "there", namespace: "team" } },
  rbac("Role", { name: "strong", namespace: "team" }, strong),
  rbac("Role", { name: "bindable", namespace: "team" }, strong),
  ...bound("ClusterRole", undefined, everywhere),
  ...bound("Role", "team", inTeam),
];

const team = "/api/v1/namespaces/team";
const roles = `/apis/${RBAC}/v1/namespaces/team/roles`;
const bindings = `/apis/${RBAC}/v1/namespaces/team/rolebindings`;
const named = (name, more?) => ({ metadata: { name }, ...more });
const map = (name) => named(name, { apiVersion: "v1", kind: "ConfigMap" });

const requests = [
  [200, "GET", "/apis/apps/v1"],
  [200, "GET", `${team}/configmaps/there`],
  [404, "GET", "/api/v1/namespaces/default/configmaps/missing"],
  [200, "GET", `${team}/configmaps`],
  [403, "GET", "/api/v1/configmaps"],
  [403, "GET", "/api/v1/namespaces/default/configmaps"],
  [403, "GET", `${team}/configmaps?watch=true`],
  [403, "DELETE", `${team}/configmaps`],
  [403, "DELETE", `${team}/configmaps/there`],
  [200, "PATCH", `${team}/configmaps/there?fieldManager=me`, map("there")],
  [403, "PATCH", `${team}/configmaps/new?fieldManager=me`, map("new")],
  [403, "PUT", `${team}/services/new`, named("new", { spec: { ports: [{ port: 80 }] } })],
  [404, "GET", `${team}/secrets/mine`],
  [403, "GET", `${team}/secrets/theirs`],
  [403, "GET", `${team}/secrets`],
  [200, "GET", `${team}/secrets?fieldSelector=metadata.name%3Dmine`],
  [403, "GET", `${team}/secrets?fieldSelector=metadata.name%3Dtheirs`],
  [403, "POST", `${team}/secrets`, named("mine")],
  [200, "GET", team],
  [403, "GET", "/api/v1/namespaces/default"],
  [403, "GET", "/api/v1/nodes/a"],
  [404, "GET", "/apis/apps/v1/namespaces/team/deployments/web/scale"],
  [403, "GET", "/apis/apps/v1/namespaces/team/deployments/web/status"],
  [403, "GET", "/apis/apps/v1/namespaces/team/deployments/web"],
  [200, "GET", "/apis/coordination.k8s.io/v1/namespaces/team/leases"],
  [403, "GET", "/apis/unknown.example.com/v1/things"],
  [200, "POST", roles, named("held", { rules: [rule("", "configmaps", "get list")] })],
  [403, "POST", roles, named("more", { rules: [rule("", "secrets configmaps", "get delete")] })],
  [403, "POST", roles, named("other", { rules: [rule("", "secrets", "get", ["mine", "b"])] })],
  [403, "POST", `/apis/${RBAC}/v1/clusterroles`, named("wide", { rules: [inTeam[0]] })],
  [200, "POST", bindings, binding("a", "ClusterRole", "test")],
  [403, "POST", bindings, binding("b", "Role", "strong")],
  [404, "POST", bindings, binding("c", "Role", "missing")],
  [200, "POST", bindings, binding("d", "Role", "bindable")],
];

const answer = (connection, [, method, target, body]) => {
  const [path, search] = target.split("?");
  const query = Object.fromEntries(new URLSearchParams(search));
  const headers = method === "PATCH" ? { "content-type": "application/apply-patch+yaml" } : {};
  return connection.request({ method, path, query, body, headers }).then(
    () => ({ code: 200 }),
    (error) => error.status ?? error,
  );
};

describeWithPlane("RBAC on the fake and on a real apiserver", {}, (plane) => {
  test("each request gets the same answer, word for word", async () => {
    await plane.apply(...objects);
    const kubeconfig = await plane.kubeconfigFor({ serviceAccount: "test" });
    await using real = await connect({ kubeconfig });
    // The bindings are loaded in the background.
    await expect.poll(() => answer(real, requests[1])).toEqual({ code: 200 });
    await expect.poll(() => answer(real, requests[3])).toEqual({ code: 200 });
    const rules = [...everywhere, { namespace: "team", rules: inTeam }];
    const fake = new FakeServer({ schemas, objects }).connect({ rules });

    for (const request of requests) {
      const expected = await answer(real, request);
      expect.soft(expected.code, request.join(" ")).toBe(request[0]);
      expect.soft(await answer(fake, request), request.join(" ")).toEqual(expected);
    }
  });
});
