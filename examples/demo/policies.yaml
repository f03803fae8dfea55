apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata:
  name: always-pull
spec:
  applyTo: [{ groups: [""], versions: [v1], kinds: [Pod] }]
  location: "spec.containers[name: *].imagePullPolicy"
  parameters:
    priority: 100
    assign: { value: Always }
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata:
  name: add-sidecar
spec:
  applyTo: [{ groups: [""], versions: [v1], kinds: [Pod] }]
  location: "spec.containers[name: logs]"
  parameters:
    priority: 10
    assign:
      value: { name: logs, image: example.com/logs:1 }
