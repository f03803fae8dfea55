# Added once the shop is deployed, so that a re-apply run has something to roll out.
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata:
  name: run-as-non-root
spec:
  applyTo: [{ groups: [""], versions: [v1], kinds: [Pod] }]
  location: spec.securityContext.runAsNonRoot
  parameters:
    assign: { value: true }
