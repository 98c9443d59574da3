apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Run `npm run codegen` after changing this.
namespace: my-operator-system
resources:
  - namespace.yaml
  - deployment.yaml
