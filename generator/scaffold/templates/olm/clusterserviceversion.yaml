# What only you can say of the operator. `kubeloom bundle` lays this over what it derives.
# For an icon, put icon.svg or icon.png in this folder.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    capabilities: Basic Install
spec:
  displayName: "my-operator"
  description: The my-operator operator.
  # minKubeVersion: 1.30.0
  # provider: { name: Example }
  # maintainers:
  #   - { name: Example, email: team@example.com }
  # links:
  #   - { name: Source, url: "https://example.com/my-operator" }
