import { unescape as decode } from "node:querystring";
import { equal } from "../definitions/json.ts";
import type { Action } from "../pipeline/change.ts";
import { type HttpReply, NoAnswer, retryAfterMs, send } from "./http.ts";
import type { WebhookSettings } from "./settings.ts";
import { type Finding, type Journal, type Step, type Target, TargetError, type Write } from "./target.ts";
import { signatureHeaders, signingKeys } from "./webhook-signature.ts";

const REPLY_BYTES = 16 * 1024;
const EXCERPT_LENGTH = 160;
const SHORTEST_CREDENTIAL = 5;
/** A proxy gives these when it lost the receiver's answer, so the receiver may have acted. */
const ANSWER_LOST = [502, 504];

/** Gets one POST a change. It cannot be read back, so the last revision stands for what is live. */
export function webhookTarget(name: string, settings: WebhookSettings): Target {
  return {
    dropsOldRevisions: true,
    schema: async () => ({ platform: settings.platform, documents: [] }),
    inspect: async (steps, { detailed }) => steps.map((step) => findingByRevision(step, detailed)),
    write: (writes, journal) => deliver(name, settings, writes, journal),
    close: async () => {},
  };
}

export function findingByRevision(step: Step, detailed: boolean): Finding {
  const detail = detailed && { live: step.previous, expected: step.definition };
  return { action: actionOf(step), ...detail, warnings: [], faults: [] };
}

function actionOf({ previous, definition }: Step): Action {
  if (equal(previous, definition)) return "unchanged";
  if (definition === undefined) return "delete";
  return previous === undefined ? "create" : "update";
}

async function deliver(
  name: string,
  { url, timeoutMs, secretEnv }: WebhookSettings,
  writes: readonly Write[],
  journal: Journal,
): Promise<void> {
  if (writes.length === 0) return;
  const what = `target ${name}`;
  const keys = secretEnv === undefined ? undefined : signingKeys(secretEnv, what);
  const ids = writes.map(({ id }) => id);
  const body = JSON.stringify({ change: journal.change, target: name, results: writes.map(resultOf) });
  // What this attempt proves says nothing of an earlier one that went unanswered.
  const certain = writes.filter(({ inDoubt }) => !inDoubt).map(({ id }) => id);

  await journal.sending(ids);
  const headers = {
    "content-type": "application/json",
    "idempotency-key": journal.change,
    ...(keys && signatureHeaders(keys, journal.change, body)),
  };
  const call = { url, method: "POST", headers, body, timeoutMs, maxBytes: REPLY_BYTES, statusSuffices: true, what };
  const reply = await send(call).catch(async (error: unknown) => {
    if (!(error instanceof NoAnswer && error.sent)) await journal.notWritten(certain);
    throw error;
  });
  if (reply.status >= 200 && reply.status < 300) return journal.written(ids.map((id) => ({ id })));
  if (!ANSWER_LOST.includes(reply.status)) await journal.notWritten(certain);
  throw refusal(what, new URL(url), reply, writes);
}

function resultOf({ id, action, revision, definition, patch }: Write): object {
  return { id, action, revision, definition: definition ?? null, patch };
}

function refusal(what: string, url: URL, { status, headers, body }: HttpReply, writes: readonly Write[]): TargetError {
  // An echoed Secret that spans lines would be cut and refolded, and the stages' scrubbing would not know it again.
  const quoted = writes.some(({ id }) => id.startsWith("Secret/")) ? "" : excerpt(withoutCredentials(body, url));
  const reason = status >= 300 && status < 400 ? "redirects are not followed, so configure the final URL" : quoted;
  const message = `${what}: ${url.origin} answered ${status}${reason && `: ${reason}`}`;
  if (status !== 408 && status !== 429 && status < 500) return new TargetError({ code: "target-refused", message });
  const code = status === 408 || status === 504 ? "timeout" : "unavailable";
  return new TargetError({ code, message }, { afterMs: retryAfterMs(headers["retry-after"]) });
}

/** Receivers quote the request, as in `Cannot POST /hooks/KEY`, and any longer part of a URL may be a credential. */
function withoutCredentials(body: string, { username, password, pathname, search }: URL): string {
  const basic = Buffer.from(decode(`${username}:${password}`)).toString("base64");
  const parts = [basic, username, password, ...`${pathname}${search}`.split(/[/?&=]/)];
  return parts
    .flatMap((part) => [part, decode(part)])
    .filter((part) => part.length >= SHORTEST_CREDENTIAL)
    .reduce((text, part) => text.replaceAll(part, "***"), body);
}

/** One printable line of whole words. Half of an echoed value would slip past the scrubbing that looks for all of it. */
function excerpt(body: string): string {
  const line = body.replace(/[\p{C}\s]+/gu, " ").trim();
  if (line.length <= EXCERPT_LENGTH) return line;
  return `${line.slice(0, line.lastIndexOf(" ", EXCERPT_LENGTH) + 1)}...`;
}
