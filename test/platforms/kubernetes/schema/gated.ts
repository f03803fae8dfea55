import { container, cronJob, job, object, pod, service, widgetCrd, workload } from "./objects.ts";

const term = { topologyKey: "zone", namespaceSelector: { matchLabels: { a: "b" } } };
const volumes = [{ name: "data", emptyDir: {} }];
const claims = { resourceClaims: [{ name: "gpu", resourceClaimName: "gpu" }] };
const indexed = { completionMode: "Indexed", completions: 2 };
const webhook = {
  name: "guard.example.com",
  clientConfig: { url: "https://guard.example.com" },
  sideEffects: "None",
  admissionReviewVersions: ["v1"],
  objectSelector: { matchLabels: { guarded: "true" } },
};
const ruled = widgetCrd({ type: "object", "x-kubernetes-validations": [{ rule: "true" }] });
const APP = "/spec/containers/0";

/** Fields that are unsafe to lose, and came behind a feature gate: the field, and an object that has it. */
export const GATED = [
  [
    "/spec/initContainers/0/restartPolicy",
    pod({ initContainers: [{ name: "a", image: "a", restartPolicy: "Always" }] }),
  ],
  ["/spec/hostUsers", pod({ hostUsers: false })],
  ["/spec/securityContext/seccompProfile", pod({ securityContext: { seccompProfile: { type: "RuntimeDefault" } } })],
  [
    `${APP}/securityContext/appArmorProfile`,
    container({ securityContext: { appArmorProfile: { type: "RuntimeDefault" } } }),
  ],
  ["/spec/securityContext/supplementalGroupsPolicy", pod({ securityContext: { supplementalGroupsPolicy: "Strict" } })],
  ["/spec/securityContext/seLinuxChangePolicy", pod({ securityContext: { seLinuxChangePolicy: "Recursive" } })],
  [
    `${APP}/volumeMounts/0/recursiveReadOnly`,
    pod(
      { volumes },
      { volumeMounts: [{ name: "data", mountPath: "/a", readOnly: true, recursiveReadOnly: "Enabled" }] },
    ),
  ],
  [`${APP}/livenessProbe/grpc`, container({ livenessProbe: { grpc: { port: 80 } } })],
  [`${APP}/lifecycle/preStop/sleep`, container({ lifecycle: { preStop: { sleep: { seconds: 1 } } } })],
  [`${APP}/startupProbe`, container({ startupProbe: { tcpSocket: { port: 80 } } })],
  [
    `${APP}/env/0/valueFrom/fileKeyRef`,
    pod({ volumes }, { env: [{ name: "A", valueFrom: { fileKeyRef: { volumeName: "data", path: "a", key: "A" } } }] }),
  ],
  [
    `${APP}/restartPolicyRules`,
    container({ restartPolicyRules: [{ action: "Restart", exitCodes: { operator: "In", values: [3] } }] }),
  ],
  ["/spec/schedulingGates", pod({ schedulingGates: [{ name: "quota" }] })],
  ["/spec/resources", pod({ resources: { limits: { cpu: 1 } } })],
  ["/spec/resourceClaims", pod(claims)],
  ["/spec/volumes/0/image", pod({ volumes: [{ name: "model", image: { reference: "model:1" } }] })],
  [
    "/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/namespaceSelector",
    pod({ affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } }),
  ],
  ["/spec/suspend", job({ suspend: true })],
  ["/spec/completionMode", job(indexed)],
  [
    "/spec/podFailurePolicy",
    job({ podFailurePolicy: { rules: [{ action: "FailJob", onExitCodes: { operator: "In", values: [3] } }] } }),
  ],
  ["/spec/successPolicy", job({ ...indexed, successPolicy: { rules: [{ succeededCount: 1 }] } })],
  ["/spec/managedBy", job({ managedBy: "example.com/queue" })],
  ["/spec/jobTemplate/spec/suspend", cronJob({}, { suspend: true })],
  ["/spec/timeZone", cronJob({ timeZone: "Etc/UTC" })],
  ["/spec/ordinals", workload("StatefulSet", { ordinals: { start: 1 } })],
  [
    "/spec/persistentVolumeClaimRetentionPolicy",
    workload("StatefulSet", { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } }),
  ],
  ["/spec/loadBalancerClass", service({ type: "LoadBalancer", loadBalancerClass: "example.com/inner" })],
  ["/spec/internalTrafficPolicy", service({ internalTrafficPolicy: "Local" })],
  [
    "/spec/egress/0/ports/0/endPort",
    object("networking.k8s.io/v1", "NetworkPolicy", { spec: { egress: [{ ports: [{ port: 80, endPort: 90 }] }] } }),
  ],
  [
    "/spec/dataSourceRef",
    object("v1", "PersistentVolumeClaim", {
      spec: {
        accessModes: ["ReadWriteOnce"],
        resources: { requests: { storage: 1 } },
        dataSourceRef: { apiGroup: "example.com", kind: "Seed", name: "a" },
      },
    }),
  ],
  [
    "/webhooks/0/matchConditions",
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", {
      webhooks: [{ ...webhook, matchConditions: [{ name: "all", expression: "true" }] }],
    }),
  ],
  [
    "/spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations",
    { ...ruled, metadata: { name: "widgets.example.org" }, spec: { ...ruled.spec, group: "example.org" } },
  ],
];
