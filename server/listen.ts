import { readFile } from "node:fs/promises";
import type { ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { createSecureContext, Server as TlsServer } from "node:tls";
import type { FastifyInstance } from "fastify";
import type { Config } from "../lib/config/config.ts";
import { type Fault, messageOf, SpeclaneError } from "../lib/definitions/errors.ts";
import { isLoopback } from "./loopback.ts";
import { Tokens } from "./tokens.ts";

export interface Listening {
  url: string;
  /** Ends the long polls, and finishes the requests in hand. */
  stop(): Promise<void>;
}

/** After this long, a request that is still open is cut off. */
const GRACE_MS = 10_000;
const REASONS: Readonly<Record<string, string>> = {
  EADDRINUSE: "the port is in use; choose another with --port",
  EACCES: "permission denied; choose a port above 1023 with --port",
  EADDRNOTAVAIL: "this machine has no such address",
};

/** Reads the tokens and the certificate before anything else starts, and refuses with all their faults at once. */
export async function readCredentials(
  config: Config,
  host: string,
  environment: NodeJS.ProcessEnv,
): Promise<{ tokens: Tokens; tls?: ServerOptions }> {
  const faults: Fault[] = [];
  const gather = async <Value>(read: () => Value | Promise<Value>): Promise<Value | undefined> => {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof SpeclaneError)) throw error;
      faults.push(...error.errors);
      return undefined;
    }
  };
  const tokens = await gather(() => new Tokens(config, environment));
  const tls = await gather(() => readTls(config));
  if (config.tokens.length === 0 && !isLoopback(host)) {
    const message = `with no tokens anyone on ${host} would be an admin; configure tokens, or listen on loopback`;
    faults.push({ code: "invalid-input", message });
  }
  if (tokens && faults.length === 0) return { tokens, tls };
  throw new SpeclaneError(faults);
}

async function readTls({ tls, file }: Config): Promise<ServerOptions | undefined> {
  if (!tls) return undefined;
  try {
    const pair = { cert: await readFile(tls.cert), key: await readFile(tls.key) };
    createSecureContext(pair);
    return pair;
  } catch (error) {
    const message = `must name a certificate and its unencrypted key, as PEM files: ${messageOf(error)}`;
    throw new SpeclaneError("invalid-input", message, { file, path: "/tls" });
  }
}

export async function listen(app: FastifyInstance, host: string, port: number): Promise<Listening> {
  await app.ready();
  // For "localhost" Fastify would open a second server, which it does not wait for when it stops.
  const bare = host.toLowerCase() === "localhost" ? "127.0.0.1" : host.replace(/^\[(.*)\]$/, "$1");
  await app.listen({ host: bare, port }).catch((error: NodeJS.ErrnoException) => {
    const reason = REASONS[error.code ?? ""] ?? error.message;
    throw new SpeclaneError("unavailable", `cannot listen on ${host}:${port}: ${reason}`);
  });
  const { address, family, port: bound } = app.server.address() as AddressInfo;
  const scheme = app.server instanceof TlsServer ? "https" : "http";
  return {
    url: `${scheme}://${family === "IPv6" ? `[${address}]` : address}:${bound}`,
    async stop(): Promise<void> {
      const deadline = setTimeout(() => app.server.closeAllConnections(), GRACE_MS);
      await app.close().finally(() => clearTimeout(deadline));
    },
  };
}
