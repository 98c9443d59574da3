# The namespace is set in ../manager/kustomization.yaml, where `npm run codegen` reads it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - ../manager
  # With the Prometheus Operator:
  # - ../generated/monitoring
components:
  - ../generated
images:
  - name: operator
    newName: my-operator
    newTag: "0.1.0"
