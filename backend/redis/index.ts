import { SpeclaneError } from "../../lib/definitions/errors.ts";
import type { Caller } from "../../lib/pipeline/work.ts";
import { describeFailure, isRedisFailure } from "../../lib/store/connection.ts";
import type { Services } from "../../queues/services.ts";
import type { Backend, LocalBackend } from "../backend.ts";
import { change, health, listChanges, operate, preview, submit, submitIf, unfinished } from "./changes.ts";
import { type Context, scopeOf } from "./context.ts";
import { deadLetter, discard, retry } from "./dead-letters.ts";
import { compare, definition, explain, groupHistory, history, listDefinitions, lookUp } from "./definitions.ts";
import { drift } from "./drift.ts";
import { listTargets, overview } from "./overview.ts";
import { policySets, pushPolicies } from "./policies.ts";
import { listRuns, previewRun, run, startRun } from "./reapply.ts";
import { cancelRun, pauseRun, resumeRun, undoRun } from "./run-controls.ts";

/**
 * The backend on a store. With a `caller`, every read and write keeps to that caller's targets and namespaces; what its
 * role allows is for the server to judge. It is cheap to make, and closing it is left to whoever opened the services.
 */
export function redisBackend(services: Services, caller?: Caller): LocalBackend {
  const context: Context = { ...services, caller };
  const bound =
    <Args extends unknown[], Answer>(operation: (context: Context, ...args: Args) => Promise<Answer>) =>
    async (...args: Args): Promise<Answer> => {
      try {
        return await operation(context, ...args);
      } catch (error) {
        throw explained(error, services);
      }
    };
  return {
    submit: bound(submit),
    preview: bound(preview),
    rollback: (request) => bound(operate)("rollback", request),
    delete: (request) => bound(operate)("delete", request),
    import: (request) => bound(operate)("import", request),
    repair: (request) => bound(operate)("repair", request),
    change: bound(change),
    changes: (query) => bound(listChanges)("changes", query),
    health: bound(health),
    definitions: bound(listDefinitions),
    definition: bound(definition),
    history: bound(history),
    groupHistory: bound(groupHistory),
    compare: bound(compare),
    explain: bound(explain),
    drift: bound(drift),
    pushPolicies: bound(pushPolicies),
    policySets: bound(policySets),
    previewRun: bound(previewRun),
    startRun: bound(startRun),
    run: bound(run),
    runs: bound(listRuns),
    pauseRun: bound(pauseRun),
    resumeRun: bound(resumeRun),
    cancelRun: bound(cancelRun),
    undoRun: bound(undoRun),
    deadLetters: (query) => bound(listChanges)("dead", query),
    deadLetter: bound(deadLetter),
    retry: bound(retry),
    discard: bound(discard),
    targets: bound(listTargets),
    schema: bound(schema),
    overview: bound(overview),
    submitIf: bound(submitIf),
    lookUp: bound(lookUp),
    unfinished: bound(unfinished),
  };
}

async function schema(context: Context, name?: string): ReturnType<Backend["schema"]> {
  const { platform, documents } = await (await context.targets.open(scopeOf(context, name).target)).schema();
  return { platform, documents: documents.map(({ content }) => content) };
}

function explained(error: unknown, { store }: Services): unknown {
  const { redis } = store.keys;
  if (!isRedisFailure(error, redis)) return error;
  return new SpeclaneError("unavailable", `Redis is unavailable: ${describeFailure(error, redis)}`);
}
