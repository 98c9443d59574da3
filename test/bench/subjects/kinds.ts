export const pods = { group: "", version: "v1", kind: "Pod", plural: "pods", scope: "Namespaced" };

export const workloads = {
  group: "bench.example.com",
  version: "v1",
  kind: "Workload",
  plural: "workloads",
  scope: "Namespaced",
};

export const pathOf = ({ group, version, plural }) =>
  `${group ? `/apis/${group}` : "/api"}/${version}/${plural}`;
