apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: bulkhead-workspaces
spec:
  # A profile's files must follow it to any node. Name a storageClassName if the default cannot do this.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
