apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-archiver
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: archiver }
  template:
    metadata:
      labels: { app.kubernetes.io/component: archiver }
    spec:
      containers:
        - name: weir
          args: [archiver]
          resources:
            requests: { cpu: "1", memory: 4Gi }
