apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mappings.gateway.example.com
spec:
  group: gateway.example.com
  scope: Namespaced
  names: { plural: mappings, singular: mapping, kind: Mapping }
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Prefix, type: string, jsonPath: .spec.prefix }
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Routes a URL prefix to pods, through a Service that a gateway discovers by its annotations.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [prefix, selector, port]
              properties:
                prefix:
                  description: The start of the URL paths to route, such as `/shop/`.
                  type: string
                  pattern: ^/
                  maxLength: 1024
                rewrite:
                  description: What replaces the prefix. Without it, the path is left as it is.
                  type: string
                  maxLength: 1024
                selector:
                  description: The labels of the pods that get the requests.
                  type: object
                  minProperties: 1
                  additionalProperties: { type: string }
                port:
                  description: The port on which the pods listen.
                  type: integer
                  minimum: 1
                  maximum: 65535
            status:
              type: object
              properties:
                conditions:
                  description: "`Ready` says whether the Service matches the spec."
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, lastTransitionTime, reason, message]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ["True", "False", Unknown] }
                      observedGeneration: { type: integer, format: int64 }
                      lastTransitionTime: { type: string, format: date-time }
                      reason: { type: string }
                      message: { type: string }
