import type { Session } from "../backend/open.ts";
import type { ChangeRequest } from "../lib/pipeline/change.ts";
import type { UnknownFields } from "../lib/platforms/platform.ts";
import type { Exit } from "./exit.ts";
import { usageError } from "./failure.ts";
import { readDefinitionsToSend } from "./input.ts";
import type { Invocation } from "./invocation.ts";
import { conclude, envelopeOf, type SendingOptions, warnIfUnused } from "./send.ts";
import { targetName } from "./targets.ts";

export interface ApplyOptions extends SendingOptions {
  filename: string[];
  replace?: boolean;
  unknownFields?: UnknownFields;
}

export async function apply(invocation: Invocation<ApplyOptions>): Promise<Exit> {
  const { session, request } = await prepareChange(invocation);
  if (request.dryRun) return conclude(invocation, session, await session.backend.preview(request));
  warnIfUnused(invocation, session, request.target);
  return conclude(invocation, session, await session.backend.submit(request));
}

export async function prepareChange(
  invocation: Invocation<ApplyOptions>,
): Promise<{ session: Session; request: ChangeRequest }> {
  const { filename, replace, group, unknownFields } = invocation.options;
  const { documents } = await readDefinitionsToSend(invocation, filename);
  // Replacing a group with nothing empties it, which is for the guard on deletions to judge.
  if (documents.length === 0 && !(replace && group !== undefined))
    throw usageError(
      `there are no definitions in ${filename.map((path) => (path === "-" ? "stdin" : path)).join(", ")}`,
    );

  const session = await invocation.open("push");
  const target = await targetName(session.backend, invocation.options.target);
  const mode = replace ? "replace" : "merge";
  return { session, request: { ...envelopeOf(invocation), target, mode, unknownFields, definitions: documents } };
}
