apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: sweepr}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 100Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: sweepr}
spec:
  selector: {app.kubernetes.io/name: sweepr}
  ports: [{name: http, port: 7979}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sweepr}
spec:
  # Only one process can hold a home folder.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: sweepr}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sweepr}
    spec:
      serviceAccountName: sweepr
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          image: sweepr
          command: [sweepr, serve, --cluster=/etc/sweepr/cluster.yaml, --listen=0.0.0.0:7979, --advertise=sweepr]
          env:
            - {name: SWEEPR_HOME, value: /data/home}
            # For kubectl's cache, and the data sets of built-in tasks.
            - {name: HOME, value: /data}
          ports: [{name: http, containerPort: 7979}]
          readinessProbe:
            httpGet: {path: /api/v1/health, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cluster, mountPath: /etc/sweepr}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: sweepr}}
        - {name: cluster, configMap: {name: sweepr-cluster}}
        - {name: tmp, emptyDir: {}}
