import type { VNode } from "preact";
import type { Fault, Warning } from "../../../../lib/definitions/errors.ts";
import type { ChangeSummary } from "../../../../lib/pipeline/change.ts";
import { ago, duration, number } from "../format.ts";
import { href } from "../route.ts";
import { type Tone, useFirst } from "./layout.tsx";

const TONES: Record<string, Tone> = {
  deployed: "good",
  ok: "good",
  create: "good",
  current: "good",
  running: "busy",
  update: "busy",
  queued: "warn",
  outdated: "warn",
  paused: "warn",
  unknown: "warn",
  rejected: "bad",
  failed: "bad",
  failing: "bad",
  delete: "bad",
};

export function Badge({ word, tone = TONES[word] ?? "plain" }: { word: string; tone?: Tone }): VNode {
  return <span class={`badge ${tone}`}>{word}</span>;
}

/** What a dry run would have done must not read as done. */
export function StateBadge({ change: { state, dryRun } }: { change: ChangeSummary }): VNode {
  return <Badge word={dryRun && state === "deployed" ? "would deploy" : state} />;
}

export function Time({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {ago(time)}
    </time>
  );
}

export function ChangeLink({ id }: { id: string }): VNode {
  return (
    <a class="mono" href={href("change", { id })}>
      {id}
    </a>
  );
}

export function GroupLink({ target, group }: { target: string; group: string }): VNode {
  return <a href={href("group", { target, group })}>{group}</a>;
}

/** People know a change by what it touches, not by its id. */
export function subjectOf({ ids: [first], size, group }: ChangeSummary): string {
  if (first === undefined) return group === undefined ? "No definitions" : `Group ${group}`;
  return size > 1 ? `${first} and ${number(size - 1)} more` : first;
}

export function took({ acceptedAt, endedAt }: ChangeSummary): string | undefined {
  return endedAt && duration(Date.parse(endedAt) - Date.parse(acceptedAt));
}

/** Faults or warnings. The definition that they are listed `under` is not named again. */
export function Findings({ items, under }: { items: readonly (Fault | Warning)[]; under?: string }): VNode {
  const [shown, more] = useFirst(items, 10);
  return (
    <>
      <ul class="findings">
        {shown.map(({ code, message, id, path }, i) => (
          <li key={i}>
            <span>{message}</span>
            <small class="mono">{[code, id !== under && id, path].filter(Boolean).join(" · ")}</small>
          </li>
        ))}
      </ul>
      {more}
    </>
  );
}
