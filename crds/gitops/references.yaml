# The fields of a SketchLogCluster that name another object or an image.
nameReference:
  - kind: Secret
    version: v1
    fieldSpecs:
      - {kind: SketchLogCluster, path: spec/auth/tokenSecretRef/name}
      - {kind: SketchLogCluster, path: spec/auth/namespaceTokensSecretRef/name}
      - {kind: SketchLogCluster, path: spec/backup/secretName}
      - {kind: SketchLogCluster, path: spec/backup/caSecretRef/name}
      - {kind: SketchLogCluster, path: spec/ingress/tlsSecretName}
      - {kind: SketchLogCluster, path: spec/storage/database/uriSecretRef/name}
      - {kind: SketchLogCluster, path: spec/storage/database/caSecretRef/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/containers/env/valueFrom/secretKeyRef/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/containers/envFrom/secretRef/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/initContainers/env/valueFrom/secretKeyRef/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/initContainers/envFrom/secretRef/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/imagePullSecrets/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/volumes/secret/secretName}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/volumes/projected/sources/secret/name}
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/containers/env/valueFrom/configMapKeyRef/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/containers/envFrom/configMapRef/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/initContainers/env/valueFrom/configMapKeyRef/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/initContainers/envFrom/configMapRef/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/volumes/configMap/name}
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/volumes/projected/sources/configMap/name}
  - kind: ServiceAccount
    version: v1
    fieldSpecs:
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/serviceAccountName}
  - kind: PersistentVolumeClaim
    version: v1
    fieldSpecs:
      - {kind: SketchLogCluster, path: spec/podTemplate/spec/volumes/persistentVolumeClaim/claimName}
# kustomize finds the images of podTemplate's containers by itself.
images:
  - {kind: SketchLogCluster, path: spec/image}
  - {kind: SketchLogCluster, path: spec/backup/image}
