# The Secret named bulkhead is yours to make; see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml, workspaces.yaml]
images:
  # Where you pushed the image.
  - {name: bulkhead, newName: example.com/bulkhead, newTag: "1"}
