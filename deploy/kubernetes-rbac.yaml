# All that pipewright needs in order to run jobs in one namespace. Bind it to whoever runs pipewright.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pipewright
rules:
- apiGroups: [batch]
  resources: [jobs]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [create, get]
- apiGroups: [""]
  resources: [events]
  verbs: [list]
# Only for a service or a pipeline's container that has a secret among its variables.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
