# One for each core. A matcher that keeps its disk restores only the tail of its changelog.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir-matcher
spec:
  replicas: 4
  serviceName: weir-matcher
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/component: matcher }
  template:
    metadata:
      labels: { app.kubernetes.io/component: matcher }
    spec:
      containers:
        - name: weir
          args: [matcher]
          resources:
            requests: { cpu: "1", memory: 4Gi }
          volumeMounts:
            - { name: state, mountPath: /var/lib/weir/state }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: weir-matcher
spec:
  clusterIP: None
  selector: { app.kubernetes.io/component: matcher }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir-matcher
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/component: matcher }
