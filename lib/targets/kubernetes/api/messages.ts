const LONGEST_MESSAGE = 800;
const LONGEST_QUOTE = 200;

const QUOTED = /"[^"\\]*(?:\\.[^"\\]*)*"?/gs;
const TOKEN = new RegExp(`${QUOTED.source}|[{}]|\\s+|[^\\s"{}]+`, "gs");

/**
 * Bounds what a server said. Secret values are scrubbed later, by looking for them whole, so no value is cut or left in
 * another spelling: a long or escaped one goes entirely, as does a dump of a structure.
 */
export function shorten(message: string): string {
  let short = "";
  let depth = 0;
  for (const [token] of message.matchAll(TOKEN)) {
    const shown = depth > 0 ? "" : token === "{" ? "{…}" : isUnfitQuote(token) ? '"…"' : token;
    if (token === "{") depth++;
    if (token === "}" && depth > 0) depth--;
    if (short.length + shown.length > LONGEST_MESSAGE) return `${short}…`;
    short += shown;
  }
  return short;
}

const isUnfitQuote = (token: string): boolean =>
  token.startsWith('"') && (token.length > LONGEST_QUOTE || token.includes("\\"));

export const withoutQuotes = (message: string): string => message.replace(QUOTED, '"…"');

/** The steps of a field as the server spells it: `spec.containers[0].image`, `data[tls.crt]`. */
export function parseField(field: string): string[] {
  if (field === "<nil>") return [];
  const steps = [...field.matchAll(/\[([^\]]*)\]|[^.[\]]+/g)].map(([name, inBrackets]) => inBrackets ?? name);
  return steps.filter(Boolean);
}
