apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: rancher.io/local-path
# A volume is a folder on one node, so the pod has to choose that node first.
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete
