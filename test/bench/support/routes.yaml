apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: routes.bench.example.com }
spec:
  group: bench.example.com
  scope: Namespaced
  names: { kind: Route, plural: routes }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 40
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.backends) != has(self.redirect)
              properties:
                redirect: { type: string }
                className:
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                backends:
                  type: array
                  maxItems: 16
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, a.name == b.name))
                    - rule: self.map(backend, backend.?weight.orValue(1)).sum() <= 100
                  items:
                    type: object
                    required: [name, url]
                    x-kubernetes-validations:
                      - rule: self.name.matches('^[a-z]+$') && url(self.url).getScheme() == 'https'
                    properties:
                      name: { type: string, maxLength: 63 }
                      url: { type: string, maxLength: 253 }
                      weight: { type: integer }
