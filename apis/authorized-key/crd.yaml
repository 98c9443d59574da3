apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: authorizedkeys.node.chrishein.com
spec:
  group: node.chrishein.com
  scope: Cluster
  names:
    plural: authorizedkeys
    singular: authorizedkey
    kind: AuthorizedKey
    shortNames: [authkey, sshkey]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: An SSH public key that may log in to every node.
          type: object
          required: [data]
          properties:
            data:
              description: The key. There is no spec, and no status.
              type: object
              required: [key]
              properties:
                key:
                  description: >-
                    One public key as ssh-keygen writes it: type, base64 and an optional comment.
                    A final newline is fine. Options, more lines, "<<<" and ">>>" are refused.
                  type: string
                  maxLength: 8192
                  pattern: '^(ssh-(ed25519|rsa)|ecdsa-sha2-nistp(256|384|521)|sk-(ssh-ed25519|ecdsa-sha2-nistp256)@openssh\.com)[ \t]+AAAA[A-Za-z0-9+/]+={0,2}([ \t][^\x00-\x08\x0a-\x1f\x7f-\x9f\p{Zl}\p{Zp}]*)?(\r?\n)?$'
                  not:
                    pattern: "<<<|>>>"
