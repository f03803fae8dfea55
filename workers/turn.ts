import type { Warning } from "../lib/definitions/errors.ts";
import type { Draft, Planned } from "../lib/pipeline/work.ts";
import type { Claim } from "../lib/store/claims.ts";
import type { SchemaPin } from "../lib/store/dialects.ts";

/** A change at one stage, with what the stage before made of it. A preview makes these up without a claim. */
export type Turn<Work> = Pick<Claim<Work>, "header" | "work" | "policySet">;

/** From normalize to mutate, and from mutate to resolve. */
export interface Drafted {
  /** Absent where no policy is to run. */
  schema?: SchemaPin;
  drafts: Draft[];
  deletions: string[];
  warnings: Warning[];
}

/** From resolve to dispatch. */
export interface Plan {
  plan: Planned[];
  warnings: Warning[];
}
