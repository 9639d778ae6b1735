apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-gateway
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: gateway }
  template:
    metadata:
      labels: { app.kubernetes.io/component: gateway }
    spec:
      containers:
        - name: weir
          args: [gateway]
          resources:
            requests: { cpu: "0.5", memory: 512Mi }
          ports:
            - { name: api, containerPort: 8080 }
---
apiVersion: v1
kind: Service
metadata:
  name: weir-gateway
spec:
  selector: { app.kubernetes.io/component: gateway }
  ports:
    - { name: api, port: 8080, targetPort: api }
