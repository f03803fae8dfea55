import type { Fault, Warning } from "../definitions/errors.ts";
import type { Json } from "../definitions/json.ts";
import type { Masker } from "../definitions/secrets.ts";
import { diff, maskPatch } from "../resolve/diff.ts";
import type { EndState, Result, WriteOutcome } from "./change.ts";
import { mutationsOf } from "./mutate.ts";
import { placed } from "./pace.ts";
import type { Planned } from "./work.ts";

/** How far the write of one definition has got. */
export interface Progress {
  outcome: WriteOutcome;
  warnings?: Warning[];
}

/** The masked account of a planned definition, before any write. */
export function resultOf(planned: Planned, masker: Masker): Result {
  const { id, action, revision, draft } = planned;
  const patch = planned.patch ?? diff(undefined, draft?.definition);
  return {
    id,
    action,
    outcome: "not-written",
    revision,
    patch: maskPatch(patch, draft?.definition, masker),
    warnings: planned.warnings.map((warning) => placed(warning, { id, index: draft?.index })),
    mutations: mutationsOf(draft?.edits ?? []),
  };
}

export function withProgress(result: Result, progress: Progress | undefined): Result {
  if (!progress) return result;
  const known = new Set(result.warnings.map(({ message }) => message));
  const added = (progress.warnings ?? []).filter(({ message }) => !known.has(message));
  const warnings = [...result.warnings, ...added.map((warning) => placed(warning, { id: result.id }))];
  return { ...result, outcome: progress.outcome, warnings };
}

/** Takes the secret values of `documents` out of messages, since targets and parsers quote what they were sent. */
export function scrubbed<Item extends Fault | Warning>(
  items: readonly Item[],
  documents: readonly Json[],
  masker: Masker,
): Item[] {
  return items.map((item) => ({ ...item, message: masker.scrub(item.message, documents) }));
}

/** The change was at fault, or else the target was. */
export function endStateOf(faults: readonly Fault[]): Extract<EndState, "rejected" | "failed"> {
  const byTarget = ({ code }: Fault): boolean =>
    code === "target-refused" || code === "timeout" || code === "unavailable";
  return faults.every(byTarget) ? "failed" : "rejected";
}
