export const configMap = (name, data = {}, metadata = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...metadata },
  data,
});

export const secret = (name, stringData) => ({ apiVersion: "v1", kind: "Secret", metadata: { name }, stringData });

export const namespace = (name, labels) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: labels ? { name, labels } : { name },
});

export const deployment = (name, container = {}, spec = {}) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: {
    ...spec,
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name } },
      spec: { containers: [{ name: "app", image: `${name}:1`, ...container }] },
    },
  },
});

/** An `Assign` for Pods, and so for pod templates. */
export const podPolicy = (name, location, value, { match, ...parameters } = {}) => ({
  apiVersion: "mutations.gatekeeper.sh/v1",
  kind: "Assign",
  metadata: { name },
  spec: {
    applyTo: [{ groups: [""], versions: ["v1"], kinds: ["Pod"] }],
    ...(match && { match }),
    location,
    parameters: { assign: { value }, ...parameters },
  },
});
