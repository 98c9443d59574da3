apiVersion: v2
name: my-operator
description: Deploys the operator my-operator. Install it once in a cluster.
type: application
version: 0.1.0
appVersion: 0.1.0
