export const pods = { group: "", version: "v1", kind: "Pod", plural: "pods", scope: "Namespaced" };

export const workloads = {
  group: "bench.example.com",
  version: "v1",
  kind: "Workload",
  plural: "workloads",
  scope: "Namespaced",
};

/** Reads each object's spec and status, as a user would, so that no client gains by putting work off. */
export const countRead = (objects) =>
  objects.map(({ spec = {}, status = {} }) => Object.values(spec).concat(Object.values(status))[0])
    .length;

export const pathOf = ({ group, version, plural }) =>
  `${group ? `/apis/${group}` : "/api"}/${version}/${plural}`;
