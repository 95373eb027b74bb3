# The rights that a campaign needs in the namespace of its victims. It needs none outside it.
apiVersion: v1
kind: ServiceAccount
metadata: {name: shaketable}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: shaketable}
rules:
  # To find the victims.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [get]}
  # To save their logs.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # For the address of a Service, and for a partition, which cuts those addresses too.
  - {apiGroups: [""], resources: [services], verbs: [get, list]}
  # For the fault `delete`, and to remove helpers.
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  # For the fault `evict`.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # For all other faults, which run in a helper.
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  # To enter a helper, and for a `run` in a pod.
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: shaketable}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shaketable}
subjects: [{kind: ServiceAccount, name: shaketable}]
