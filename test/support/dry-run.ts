import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { Agent, request } from "undici";
import { BUILT_IN_KINDS, groupOf, pluralOf, qualify } from "../../lib/platforms/kubernetes/kinds.ts";

/**
 * Asks a test server whether it would create an object, with strict field validation. Unlike kubectl, it checks and
 * tidies nothing first, and takes a few milliseconds. Custom kinds are taken for namespaced.
 */
export function dryRunner(kubeconfig) {
  const { clusters, users } = load(readFileSync(kubeconfig, "utf8"));
  const { server, "certificate-authority-data": ca } = clusters[0].cluster;
  const dispatcher = new Agent({ connect: { ca: Buffer.from(ca, "base64") } });
  return async (object) => {
    const { apiVersion, kind, metadata } = object;
    const namespaced = BUILT_IN_KINDS.get(qualify(groupOf(apiVersion), kind))?.namespaced ?? true;
    const scope = namespaced ? `namespaces/${encodeURIComponent(metadata?.namespace || "default")}/` : "";
    const path = `${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/${scope}${pluralOf(kind)}`;
    const { statusCode, body } = await request(`${server}/${path}?dryRun=All&fieldValidation=Strict`, {
      dispatcher,
      method: "POST",
      headers: { authorization: `Bearer ${users[0].user.token}`, "content-type": "application/json" },
      body: JSON.stringify(object),
    });
    const text = await body.text();
    return statusCode === 201 ? { accepted: true, stored: JSON.parse(text) } : { accepted: false, reason: text };
  };
}
