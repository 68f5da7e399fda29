apiVersion: v1
kind: Service
metadata:
  name: bulkhead
spec:
  selector: {app.kubernetes.io/name: bulkhead}
  ports:
    - {name: http, port: 8470, targetPort: http}
