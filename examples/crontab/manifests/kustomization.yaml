apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/stable.example.com_crontabs.yaml
  - deployment.yaml
  - certificate.yaml
  - rbac.yaml
  - webhooks.yaml
patches:
  - path: conversion.yaml
