import type { Warning } from "../../lib/definitions/errors.ts";
import { placed } from "../../lib/pipeline/pace.ts";
import type { Scope } from "../../lib/pipeline/reapply/coverage.ts";
import { note } from "../../lib/pipeline/reapply/notices.ts";
import { FAILURES_SHOWN, type RunPreview } from "../../lib/pipeline/reapply/run.ts";
import { Shapes } from "../../lib/pipeline/reapply/shapes.ts";
import { scrubbed } from "../../lib/pipeline/results.ts";
import type { Draft } from "../../lib/pipeline/work.ts";
import type { PolicySet } from "../../lib/policy/policy-set.ts";
import type { Services } from "../../queues/services.ts";
import { noticesOf, Survey, type Verdict } from "./survey.ts";

/** Renders every stored source in the scopes, here and now, and stores nothing. */
export async function previewRun(
  services: Services,
  scopes: readonly Scope[],
  policies: PolicySet,
  platform: string | undefined,
): Promise<RunPreview> {
  const counts = { total: 0, changed: 0, unchanged: 0, failed: 0, skipped: 0 };
  const preview: RunPreview = { id: "dry-run", state: "previewed", ...counts, shapes: [], failures: [], notices: [] };
  const shapes = new Shapes(services.masker);

  const count = (target: string, verdict: Verdict): void => {
    preview.total++;
    note(preview.notices, target, noticesOf(verdict));
    if (verdict.outcome === "rejected") {
      if (preview.failed++ < FAILURES_SHOWN) preview.failures.push({ target, id: verdict.id, errors: verdict.errors });
    } else if (verdict.outcome === "changed") {
      preview.changed++;
      shapes.add(target, verdict.current, verdict.draft);
      note(preview.notices, target, warningsOf(services, verdict.draft));
    } else preview[verdict.outcome === "unchanged" ? "unchanged" : "skipped"]++;
  };

  for (const scope of scopes) {
    const survey = new Survey(services, scope, policies, platform);
    for (let ids = await survey.idsAfter(undefined); ids.length > 0; ids = await survey.idsAfter(ids.at(-1))) {
      for (const verdict of await survey.judge(ids)) count(scope.target, verdict);
    }
  }
  return { ...preview, platform, shapes: shapes.list() };
}

function warningsOf({ masker }: Services, { id, warnings, source, definition }: Draft): Warning[] {
  return scrubbed(warnings, [source, definition], masker).map((warning) => placed(warning, { id }));
}
