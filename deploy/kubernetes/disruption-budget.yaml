apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bulkhead
spec:
  maxUnavailable: 1
  # While the database is away no pod is ready, which must not block the draining of a machine.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: bulkhead}
