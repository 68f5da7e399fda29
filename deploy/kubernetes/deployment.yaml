apiVersion: apps/v1
kind: Deployment
metadata:
  name: bulkhead
spec:
  replicas: 2
  # Lets profiles settle on a new node before the next old one leaves.
  minReadySeconds: 10
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: bulkhead}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bulkhead}
    spec:
      # The pause before SIGTERM, the 10 s in which the server exits, and some to spare.
      terminationGracePeriodSeconds: 25
      automountServiceAccountToken: false
      # They would be variables named BULKHEAD_*, like the server's own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each start would change the mode of every file in the workspaces.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bulkhead}
      containers:
        - name: bulkhead
          image: bulkhead
          args: [serve]
          env:
            - name: BULKHEAD_DATABASE
              valueFrom:
                secretKeyRef: {name: bulkhead, key: database-url}
            - {name: BULKHEAD_MASTER_KEY_FILE, value: /etc/bulkhead/master-key}
            - {name: BULKHEAD_ADMIN_TOKEN_FILE, value: /etc/bulkhead/admin-token}
          ports:
            - {name: http, containerPort: 8470}
          # A start may wait for a migration.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 150
          # Not /readyz: a restart does not bring the database back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          lifecycle:
            # A draining server refuses messages, so the Service must drop it first.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            # Above terminal.max_memory_mb, so that the server ends a command before the kernel ends the pod.
            limits: {memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/bulkhead}
            - {name: workspaces, mountPath: /var/lib/bulkhead/workspaces}
            - {name: keys, mountPath: /etc/bulkhead, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: workspaces
          persistentVolumeClaim: {claimName: bulkhead-workspaces}
        - name: keys
          secret:
            secretName: bulkhead
            defaultMode: 288 # 0440
            items:
              - {key: master-key, path: master-key}
              - {key: admin-token, path: admin-token}
