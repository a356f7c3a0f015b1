# All that the coordinator may do, and only in its own namespace. Workers' pods get no rights.
apiVersion: v1
kind: ServiceAccount
metadata: {name: sweepr}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: sweepr}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sweepr}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sweepr}
subjects: [{kind: ServiceAccount, name: sweepr}]
