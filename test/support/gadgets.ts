/** A custom resource with open content and both standard subresources: its descriptor and its CRD. */
export function gadgetKind(group = "test.example.com") {
  const resource = {
    group,
    version: "v1",
    kind: "Gadget",
    plural: "gadgets",
    scope: "Namespaced",
    subresources: ["status", "scale"],
  };
  const crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `gadgets.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Gadget", plural: "gadgets", shortNames: ["gad"] },
      versions: [
        {
          name: "v1",
          served: true,
          storage: true,
          subresources: {
            status: {},
            scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" },
          },
          schema: {
            openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
          },
        },
      ],
    },
  };
  return { resource, crd };
}
