# Against your own Kafka, PostgreSQL, Redis and S3:
#   kubectl create secret generic weir --from-env-file=weir.env
#   kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [gateway.yaml, matcher.yaml, tag-loader.yaml, archiver.yaml]
patches:
  - path: every-role.yaml
    target: { kind: "Deployment|StatefulSet" }
labels:
  - pairs: { app.kubernetes.io/name: weir }
    includeSelectors: true
images:
  # Name the image that you built and pushed.
  - { name: weir, newName: weir, newTag: 0.2.0 }
