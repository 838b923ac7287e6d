# The kinds of followed-kinds.json that have no namespace. With `watch.namespaces`, the chart grants these across the
# cluster even if it cannot see their CRDs.
- configconnectors.core.cnrm.cloud.google.com
- ec2nodeclasses.karpenter.k8s.aws
- objects.kubernetes.crossplane.io
- persistentvolumes
- releases.helm.crossplane.io
- volumegroupsnapshotcontents.groupsnapshot.storage.k8s.io
- volumesnapshotcontents.snapshot.storage.k8s.io
