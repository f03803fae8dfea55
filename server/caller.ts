import type { FastifyReply } from "fastify";
import type { LocalBackend } from "../backend/backend.ts";
import { redisBackend } from "../backend/redis/index.ts";
import { hasEnded } from "../lib/pipeline/change.ts";
import { isAtRest } from "../lib/pipeline/reapply/run.ts";
import type { Services } from "../queues/services.ts";

export type CallerBackend = LocalBackend;

const RUN_WAIT_MS = 500;

/** The backend as one request's sender may use it. Its waits end early if the sender leaves or the server stops. */
export function backendFor(reply: FastifyReply): CallerBackend {
  const { identity, server } = reply.request;
  if (!identity) throw new Error("a route for anyone has no backend");
  const { services, tokens } = server;
  // With no tokens there is no name to record but the one that the sender gives.
  const backend = redisBackend(services, tokens.inUse ? { ...identity, blind: identity.role === "reader" } : undefined);
  return {
    ...backend,
    async change(id, { waitMs = 0 } = {}) {
      const change = await backend.change(id);
      if (waitMs === 0 || hasEnded(change.state)) return change;
      await wait(services, reply, id, waitMs);
      return backend.change(id);
    },
    async run(id, { waitMs = 0 } = {}) {
      const deadline = Date.now() + waitMs;
      for (;;) {
        const run = await backend.run(id, { waitMs: Math.min(deadline - Date.now(), RUN_WAIT_MS) });
        if (isAtRest(run) || Date.now() >= deadline || server.stopping.aborted || reply.raw.destroyed) return run;
      }
    },
  };
}

async function wait({ outcomes }: Services, reply: FastifyReply, id: string, waitMs: number): Promise<void> {
  const { stopping } = reply.server;
  if (stopping.aborted || reply.raw.destroyed) return;
  const early = new AbortController();
  const end = (): void => early.abort();
  stopping.addEventListener("abort", end);
  reply.raw.once("close", end);
  // If Redis fails meanwhile, the read that follows says so.
  await outcomes.wait(id, waitMs, early.signal).catch(() => {});
  stopping.removeEventListener("abort", end);
  reply.raw.off("close", end);
}
