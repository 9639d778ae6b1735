apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-tag-loader
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/component: tag-loader }
  template:
    metadata:
      labels: { app.kubernetes.io/component: tag-loader }
    spec:
      containers:
        - name: weir
          args: [tag-loader]
          resources:
            requests: { cpu: "1", memory: 2Gi }
