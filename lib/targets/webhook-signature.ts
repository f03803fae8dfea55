import { createHmac } from "node:crypto";
import { TargetError } from "./target.ts";

const SECRET = /^(?:whsec_)?([A-Za-z0-9+/]{4,}={0,2})$/;

/** The keys in an environment variable: one secret, or several apart by spaces while one replaces another. */
export function signingKeys(variable: string, what: string): Buffer[] {
  const secrets = (process.env[variable] ?? "").trim();
  const refusal = (problem: string): TargetError => {
    const fix = 'Set it to a signing secret, such as the output of: echo "whsec_$(openssl rand -base64 32)"';
    return new TargetError({ code: "invalid-input", message: `${what}: ${variable} ${problem}. ${fix}` });
  };
  if (secrets === "") throw refusal("is not set");
  return secrets.split(/\s+/).map((secret) => {
    const encoded = SECRET.exec(secret)?.[1];
    if (encoded === undefined) throw refusal("is not base64");
    return Buffer.from(encoded, "base64");
  });
}

/** The headers of Standard Webhooks 1.0. The id stays over retries, and the timestamp is the attempt's. */
export function signatureHeaders(keys: readonly Buffer[], id: string, body: string): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const sign = (key: Buffer): string =>
    `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64")}`;
  return { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": keys.map(sign).join(" ") };
}
