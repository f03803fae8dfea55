import http, { type ClientRequest, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import https from "node:https";
import { createGunzip } from "node:zlib";
import { TargetError } from "./target.ts";

export interface HttpRequest {
  url: string | URL;
  method: string;
  /** A reply is unpacked if these ask for `accept-encoding: gzip`. */
  headers?: Record<string, string | string[]>;
  /** An agent and TLS settings of the caller's own. */
  connection?: https.RequestOptions;
  body?: string;
  /** For the whole call, from looking the host up to the reply's last byte. */
  timeoutMs: number;
  /** The longest reply body to take. */
  maxBytes?: number;
  /** The status is what counts: a body that is too long, breaks off or stalls is cut there, and the call succeeds. */
  statusSuffices?: boolean;
  /** Who is called, to open an error's message: `target hook`. */
  what: string;
}

export interface HttpReply {
  status: number;
  headers: IncomingHttpHeaders;
  body: string;
}

/** A call that brought no usable reply. Its message names the origin only, as the rest of a URL may be a credential. */
export class NoAnswer extends TargetError {
  /** False if the request provably never left, and so took no effect. */
  readonly sent: boolean;

  constructor(code: "timeout" | "unavailable", message: string, sent: boolean) {
    super({ code, message }, {});
    this.sent = sent;
  }
}

const MAX_BYTES = 64 * 1024 * 1024;

// Idle connections close before the five seconds after which many servers close theirs, which would race with a reuse.
const POOL = { keepAlive: true, timeout: 4000 };
const plain = new http.Agent(POOL);
const secure = new https.Agent(POOL);

const NO_TLS = "the TLS handshake failed; it may speak plain http";
const CAUSES: Record<string, string> = {
  ECONNREFUSED: "the connection was refused",
  ECONNRESET: "the connection was closed",
  EPIPE: "the connection was closed",
  ENOTFOUND: "the host name is not known",
  EAI_AGAIN: "the host name could not be looked up",
  EHOSTUNREACH: "the host is unreachable",
  ENETUNREACH: "the network is unreachable",
  ETIMEDOUT: "the connection timed out",
  ERR_SSL_WRONG_VERSION_NUMBER: NO_TLS,
  ERR_SSL_PACKET_LENGTH_TOO_LONG: NO_TLS,
};

/** One request on a kept-alive connection. Any status is a reply, and no redirect is followed. */
export function send(call: HttpRequest): Promise<HttpReply> {
  const { timeoutMs, maxBytes = MAX_BYTES, what } = call;
  return new Promise((resolve, reject) => {
    const url = new URL(call.url);
    const request = open(url, call);
    const chunks: Buffer[] = [];
    let response: IncomingMessage | undefined;
    let sent = false;
    let size = 0;

    const finish = ({ statusCode = 0, headers }: IncomingMessage): void => {
      clearTimeout(deadline);
      resolve({ status: statusCode, headers, body: Buffer.concat(chunks, Math.min(size, maxBytes)).toString() });
    };
    const abandon = (code: "timeout" | "unavailable", message: string): void => {
      clearTimeout(deadline);
      if (response && call.statusSuffices) finish(response);
      else reject(new NoAnswer(code, `${what}: ${message}`, sent));
      request.destroy();
    };
    const broke = (error: NodeJS.ErrnoException): void =>
      abandon("unavailable", `no answer from ${url.origin}: ${CAUSES[error.code ?? ""] ?? error.message}`);
    const deadline = setTimeout(abandon, timeoutMs, "timeout", `no answer from ${url.origin} within ${timeoutMs} ms`);

    // Nothing is written before the connection stands, which is what makes `sent` a proof.
    const write = (): void => {
      sent = true;
      request.end(call.body);
    };
    request.on("error", broke).once("socket", (socket) => {
      if (request.reusedSocket) write();
      else socket.once(url.protocol === "https:" ? "secureConnect" : "connect", write);
    });
    request.once("response", (incoming) => {
      response = incoming.on("error", broke);
      const packed = call.headers?.["accept-encoding"] === "gzip" && incoming.headers["content-encoding"] === "gzip";
      const body = packed ? incoming.pipe(createGunzip()).on("error", broke) : incoming;
      body.once("end", () => finish(incoming));
      body.on("data", (chunk: Buffer) => {
        chunks.push(chunk);
        size += chunk.length;
        if (size <= maxBytes) return;
        abandon("unavailable", `the reply from ${url.origin} is over ${maxBytes} bytes`);
        body.destroy();
      });
    });
  });
}

function open(url: URL, { method, headers, body, what, connection }: HttpRequest): ClientRequest {
  const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
  const options = { method, headers: { "user-agent": "speclane", ...headers, ...length } };
  try {
    return url.protocol === "https:"
      ? https.request(url, { ...options, agent: secure, ...connection })
      : http.request(url, { ...options, agent: plain, ...connection });
  } catch {
    const message = `${what}: a credential holds a character that HTTP cannot carry, such as a line break`;
    throw new TargetError({ code: "invalid-input", message });
  }
}

/** The wait that a `Retry-After` header asks for, in seconds or as a date. */
export function retryAfterMs(header: string | undefined): number | undefined {
  if (header === undefined) return undefined;
  if (/^\d{1,9}(\.\d+)?$/.test(header)) return Math.ceil(Number(header) * 1000);
  const until = header.endsWith("GMT") ? Date.parse(header) : Number.NaN;
  return Number.isNaN(until) ? undefined : Math.max(0, until - Date.now());
}
