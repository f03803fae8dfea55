apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata:
  name: log-agent
spec:
  applyTo: [{ groups: [""], versions: [v1], kinds: [Pod] }]
  location: "spec.containers[name: log-agent]"
  parameters:
    priority: 100
    assign:
      value: { name: log-agent, image: "registry.example.com/platform/log-agent:3.1.0" }
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata:
  name: default-memory-limit
spec:
  applyTo: [{ groups: [""], versions: [v1], kinds: [Pod] }]
  location: "spec.containers[name: *].resources.limits.memory"
  parameters:
    priority: 10
    pathTests:
      - { subPath: "spec.containers[name: *].resources.limits.memory", condition: MustNotExist }
    assign: { value: 256Mi }
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata:
  name: pull-if-absent
spec:
  applyTo: [{ groups: [""], versions: [v1], kinds: [Pod] }]
  location: "spec.containers[name: *].imagePullPolicy"
  parameters:
    priority: 10
    assign: { value: IfNotPresent }
---
apiVersion: speclane/v1
kind: Remove
metadata:
  name: no-debug-annotation
spec:
  location: 'metadata.annotations."example.com/debug"'
