# These go into the bundle's metadata/annotations.yaml, and become labels of its image.
annotations:
  operators.operatorframework.io.bundle.channels.v1: alpha
