apiVersion: v2
name: my-operator
description: Deploys the operator my-operator.
type: application
version: 0.1.0
appVersion: "my-tag"
