import { connect } from "node:net";

const DEADLINE_MS = 5000;

/**
 * Sends one command and gives the raw reply, which is empty if nothing listens or answers. The server is started and
 * stopped without a client library, so that it can load its data while Node loads the library.
 */
export function ask(socket: string, command: string): Promise<string> {
  return new Promise((resolve) => {
    let reply = "";
    const connection = connect(socket).setEncoding("utf8").setTimeout(DEADLINE_MS);
    connection.on("data", (text: string) => {
      reply += text;
    });
    connection.on("timeout", () => connection.destroy());
    connection.on("error", () => connection.destroy());
    connection.on("close", () => resolve(reply));
    connection.write(`${command}\r\nQUIT\r\n`);
  });
}
