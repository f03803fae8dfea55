import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { answerErrors, HttpError } from "../errors.ts";
import { pageHeaders, sendPage } from "./page.ts";
import { BOARD_PATH, givePass, holderOfPass, takePass } from "./pass.ts";

/** Its code viewer writes style elements, and its page has a `base`. */
const HEADERS = pageHeaders("style-src 'self' 'unsafe-inline'", "img-src 'self' data:", "base-uri 'self'");

/** Only GET reaches Bull Board, as its buttons would move jobs behind the back of the lanes. */
export async function boardRoutes(scope: FastifyInstance): Promise<void> {
  const forReaders = { config: { role: "reader" } } as const;
  scope.post("/dashboard/pass", forReaders, (_, reply) => givePass(reply));
  scope.delete("/dashboard/pass", forReaders, (_, reply) => takePass(reply));

  // It loads on first use, so that `serve` does not start slower for it.
  let board: Promise<FastifyInstance> | undefined;
  const handler = async ({ identity, url }: FastifyRequest, reply: FastifyReply): Promise<Buffer> => {
    if (identity?.targets || identity?.namespaces)
      throw new HttpError(403, "forbidden", "the queues hold every target's jobs, so a limited token may not see them");
    board ??= import("./bull-board.ts").then(({ buildBoard }) => buildBoard(scope.services));
    const { statusCode, headers, rawPayload } = await (await board).inject(url);
    reply.code(statusCode).headers({ ...HEADERS, "content-type": headers["content-type"] });
    return rawPayload;
  };
  for (const url of [BOARD_PATH, `${BOARD_PATH}/*`])
    scope.get(url, { config: { role: "reader", identify: holderOfPass }, errorHandler }, handler);
}

/** A browser that is turned away gets the dashboard's page, which signs it in or says why not. */
function errorHandler(error: unknown, request: FastifyRequest, reply: FastifyReply): unknown {
  const isRefusal = error instanceof HttpError && error.code === "forbidden" && request.server.tokens.inUse;
  if (!isRefusal || !request.headers.accept?.includes("text/html")) return answerErrors()(error, request, reply);
  return sendPage(reply.code(error.status).headers(error.headers));
}
