import { type Difference, obstruct, spellOut, update, updateEach } from "./step.ts";

const BETA_DEFAULTS = {
  failurePolicy: "Ignore",
  matchPolicy: "Exact",
  timeoutSeconds: 30,
  admissionReviewVersions: ["v1beta1"],
};
const DEFAULTS = { failurePolicy: "Fail", matchPolicy: "Equivalent", timeoutSeconds: 10 };

export const betaWebhooks: Difference = {
  up(configuration, conversion) {
    const names = new Set<unknown>();
    return updateEach(configuration, ["webhooks"], (webhook, index) => {
      const { name, sideEffects = "Unknown" } = webhook;
      if (sideEffects === "Unknown" || sideEffects === "Some") {
        const advice = "once the webhook is safe to call in a dry run, set sideEffects to None or NoneOnDryRun";
        obstruct(conversion, ["webhooks", index, "sideEffects"], `that version allows no side effects: ${advice}`);
      }
      if (name !== undefined && names.has(name))
        obstruct(
          conversion,
          ["webhooks", index, "name"],
          "there each webhook needs a name of its own: rename this one",
        );
      names.add(name);
      return spellOut(webhook, BETA_DEFAULTS, conversion, "webhooks[].");
    });
  },
  down: (configuration, conversion) =>
    updateEach(configuration, ["webhooks"], (webhook) => spellOut(webhook, DEFAULTS, conversion, "webhooks[].")),
};

/** Later versions require what v1alpha1 defaulted. */
export const alphaPolicyBinding: Difference = {
  up: (binding, conversion) =>
    update(binding, ["spec", "paramRef"], (reference) =>
      spellOut(reference, { parameterNotFoundAction: "Deny" }, conversion, "spec.paramRef."),
    ),
};
