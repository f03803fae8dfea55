import type { Fitting } from "../../../normalize/fit.ts";
import type { Check, Context } from "./check.ts";
import { KIND_CHECKS } from "./kinds.ts";
import { checkMetadata } from "./metadata.ts";
import { NETWORK_CHECKS } from "./network.ts";
import { POD_CHECKS } from "./pods.ts";
import { checkSelector } from "./selectors.ts";
import { WORKLOAD_CHECKS } from "./workloads.ts";

/** The title of every definition's root, whatever its kind. */
export const RESOURCE = "(resource)";

const checkResource: Check = (definition, report, context) => {
  checkMetadata(definition, report, context);
  KIND_CHECKS.get(context.kind)?.(definition, report, context);
};

const CHECKS: ReadonlyMap<string, Check> = new Map(
  Object.entries({
    [RESOURCE]: checkResource,
    LabelSelector: checkSelector,
    ...NETWORK_CHECKS,
    ...POD_CHECKS,
    ...WORKLOAD_CHECKS,
  }),
);

/** Catches the common faults that a server refuses though its schema allows them. */
export function checker(context: Context): Fitting["check"] {
  return (title, value, report) => CHECKS.get(title)?.(value, report, context);
}
