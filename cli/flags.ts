import { InvalidArgumentError, Option } from "commander";
import { STAGES, type Stage } from "../lib/pipeline/change.ts";
import { UNKNOWN_FIELDS } from "../lib/platforms/platform.ts";
import { FORMATS, type Format } from "./output/terminal.ts";

export interface GlobalOptions {
  server?: string;
  token?: string;
  redis?: string;
  dataDir?: string;
  config?: string;
  actor?: string;
  output: Format;
  version?: boolean;
}

/** A flag's value may not be empty: an unset shell variable must not quietly turn into the default. */
export function flag(flags: string, description: string, parse?: (value: string) => unknown): Option {
  const option = new Option(flags, description);
  if (!option.required) return option;
  return option.argParser((value: string, earlier: unknown): unknown => {
    if (value === "") throw new InvalidArgumentError("It is empty.");
    if (option.variadic) return Array.isArray(earlier) ? earlier.concat(value) : [value];
    return parse ? parse(value) : value;
  });
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Gives milliseconds. A bare number is seconds. */
export function duration(text: string): number {
  const [, amount, unit = "s"] = /^(\d+(?:\.\d+)?)(ms|[smhd])?$/.exec(text) ?? [];
  if (amount === undefined) throw new InvalidArgumentError("Write seconds, or a time such as 90s, 5m, 2h or 7d.");
  return Math.round(Number(amount) * (UNIT_MS[unit] ?? 1));
}

export function revision(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Revisions are whole numbers from 1.");
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Write a whole number.");
}

/** Gives a number a second. */
function rate(text: string): number {
  const [, amount, unit = "s"] = /^(\d*\.?\d+)(?:\/([smh]))?$/.exec(text) ?? [];
  if (Number(amount) > 0) return (Number(amount) * 1000) / (UNIT_MS[unit] ?? 1000);
  throw new InvalidArgumentError("Write a number a second, or a rate such as 30/m or 100/h.");
}

/** A flag that may be given again, and never takes the next word too. */
export function repeatable(flags: string, description: string): Option {
  return new Option(flags, description).argParser((value: string, earlier: string[] | undefined): string[] => {
    if (value === "") throw new InvalidArgumentError("It is empty.");
    return [...(earlier ?? []), value];
  });
}

export function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("A port is a whole number up to 65535, or 0 for any free one.");
}

export function stages(text: string): Stage[] {
  const names = text.split(",").map((name) => name.trim());
  const known = STAGES.filter((stage) => names.includes(stage));
  if (known.length === new Set(names).size) return known;
  throw new InvalidArgumentError(`The stages are ${STAGES.join(", ")}.`);
}

export const GLOBAL_FLAGS = [
  flag("--server <url>", "use a speclane server (SPECLANE_SERVER)").conflicts("redis"),
  flag("--token <token>", "the token for that server (SPECLANE_TOKEN)"),
  flag("--redis <url>", "go straight to the queues in this Redis (SPECLANE_REDIS)"),
  flag("--data-dir <folder>", "where the embedded store is; .speclane by default (SPECLANE_DATA_DIR)"),
  flag("--config <file>", "the configuration; speclane.yaml by default (SPECLANE_CONFIG)"),
  flag("--actor <name>", "who to record as the author; you by default (SPECLANE_ACTOR)"),
  flag("-o, --output <format>", "how to print the result").choices(FORMATS).default("text"),
  flag("-V, --version", "print the version"),
];

export const FILES = "-f, --filename <path...>";
export const DEFINITIONS = flag(FILES, "files, folders, or - for standard input").makeOptionMandatory();
export const TARGET = flag("--target <name>", "the target; needed only where there are several");
export const ANY_TARGET = flag("--target <name>", "only this target");
export const NAMESPACE = flag("-n, --namespace <name>", "the namespace, for an id that names none");
export const INTO_NAMESPACE = flag("-n, --namespace <name>", "write this namespace into definitions that name none");
export const ALLOW_DESTROY = flag(
  "--allow-destroy",
  "allow pruning most of a group, or deleting a Namespace, CRD or PersistentVolumeClaim",
);
export const ADOPT = flag("--adopt", "take definitions from another group");
export const RECREATE = flag("--recreate", "delete and create a definition whose immutable field changes");
export const UNKNOWN = flag(
  "--unknown-fields <how>",
  "what to do with fields that the target lacks; fit by default",
).choices(UNKNOWN_FIELDS);
const DRY_RUN = flag("--dry-run", "show what would change, and write nothing");
export const TIMEOUT = flag("--timeout <seconds>", "stop waiting after this long; the change goes on", duration);
export const NO_WAIT = flag("--no-wait", "answer as soon as the change is accepted");
export const WAIT_HEALTHY = flag("--wait-healthy", "then wait for the rollout; 5 minutes unless --timeout").conflicts(
  "wait",
);
const IDEMPOTENCY_KEY = flag("--idempotency-key <key>", "sending the same key again gives the same change");
export const HOST = flag("--host <address>", "the address to listen on; 127.0.0.1 by default");
export const SENDING = [DRY_RUN, NO_WAIT, TIMEOUT, IDEMPOTENCY_KEY];

export const APPLYING = [
  DEFINITIONS,
  TARGET,
  flag("--group <name>", "the group that the definitions join"),
  flag("--replace", "remove the fields left out and, with --group, delete the members left out"),
  INTO_NAMESPACE,
  ALLOW_DESTROY,
  ADOPT,
  RECREATE,
  UNKNOWN,
];

export const RUN_LIMITS = [
  flag("--max-failures <number>", "halt once more definitions than this have failed; 0 by default", wholeNumber),
  flag("--rate <number>", "send at most this many a second, or as in 30/m; no limit by default", rate),
];
export const RUN_TIMEOUT = flag("--timeout <seconds>", "stop waiting after this long; the run is kept", duration);
export const RUN_WAITING = [flag("--no-wait", "answer as soon as the run is stored"), RUN_TIMEOUT];

export const DEAD_LETTER_FILTERS = [
  ANY_TARGET,
  flag("--stage <stage>", "only those that ended in this stage").choices(STAGES),
  flag("--older-than <age>", "only those that ended longer ago, such as 7d", duration),
  flag("--newer-than <age>", "only those that ended since, such as 30m", duration),
];

/** Taken and left unused, so that a script can pass the same flags to related commands. */
export function tolerated(...flags: string[]): Option[] {
  return flags.map((each) => new Option(each).hideHelp());
}
