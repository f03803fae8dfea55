import { type Fault, refuseIfAny, SpeclaneError, type Warning } from "./errors.ts";
import type { Json } from "./json.ts";
import { LIMITS, PAST_LIMIT } from "./limits.ts";
import { lineLookup } from "./yaml-lines.ts";
import { type Document, splitDocuments } from "./yaml-split.ts";
import { type Passage, readSyntax } from "./yaml-syntax.ts";
import { buildValue, type Reading } from "./yaml-values.ts";

export interface ParsedYaml {
  documents: Json[];
  warnings: Warning[];
  /** The line of a value in one of `documents`, or of its nearest ancestor that the text has. */
  lineOf(index: number, pointer: string): number | undefined;
}

/** Reads YAML or JSON as kubectl does, leaving out empty documents. */
export function parseYaml(text: string, file?: string): ParsedYaml {
  const { faults, ...parsed } = tryYaml(text, file);
  refuseIfAny(faults);
  return parsed;
}

/** The documents that can be read, and the faults of the others. */
export function tryYaml(text: string, file?: string): ParsedYaml & { faults: Fault[] } {
  const reading: Reading = { warnings: [], faults: [], aliasBytes: 0 };
  const documents: Json[] = [];
  const passages: Passage[] = [];
  const refuse = (message: string): number => reading.faults.push({ code: "invalid-input", message });
  if (Buffer.byteLength(text) > LIMITS.inputBytes) refuse(PAST_LIMIT.inputBytes);
  else {
    let count = 0;
    for (const document of splitDocuments(text)) {
      const value = readDocument(document, reading);
      if (value !== null) {
        documents.push(value);
        passages.push(document);
      }
      if (++count > LIMITS.documents) refuse(PAST_LIMIT.documents);
      if (count > LIMITS.documents || reading.aliasBytes > LIMITS.aliasBytes) break;
    }
  }
  const inFile = <T>(items: T[]): T[] => (file === undefined ? items : items.map((item) => ({ ...item, file })));
  return {
    documents,
    warnings: inFile(reading.warnings),
    faults: inFile(reading.faults),
    lineOf: lineLookup(passages),
  };
}

/** Null for a document that is empty or has faults. */
function readDocument(document: Document, reading: Reading): Json {
  const earlier = reading.faults.length;
  try {
    if (Buffer.byteLength(document.text) > LIMITS.documentBytes)
      throw new SpeclaneError("invalid-input", PAST_LIMIT.documentBytes, { line: document.line });
    const value = document.value ?? buildValue(readSyntax(document), reading);
    if (reading.faults.length === earlier) return value;
  } catch (error) {
    if (!(error instanceof SpeclaneError)) throw error;
    reading.faults.push(...error.errors);
  }
  const cause = likelyCause(document, reading.faults[earlier]?.line ?? document.line);
  if (cause !== undefined) reading.faults.splice(earlier, Number.POSITIVE_INFINITY, cause);
  return null;
}

/** Text that is not YAML yet. The parser's own complaint about it would only mislead. */
const CAUSES: readonly { sign: RegExp; reach: number; message: string }[] = [
  {
    sign: /^(?:<{7}|>{7})(?: |$)/,
    reach: Number.POSITIVE_INFINITY,
    message: "holds a merge conflict marker; resolve the conflict",
  },
  {
    sign: /(?:^|[ [])\{(?:\{|% )/,
    reach: 1,
    message:
      "holds an unrendered template ({{ ... }}); render it first, as in: helm template CHART | speclane apply -f -",
  },
  {
    sign: /^[ \t]*[\u00a0\u2000-\u200b\u3000]/,
    reach: 1,
    message: "is indented with non-breaking spaces, as text copied from a page can be; use plain spaces",
  },
  { sign: /^ *\t/, reach: 0, message: "a tab is used as indentation; YAML takes only spaces" },
];

/** `reach` is how many lines from the fault a sign may stand and still explain it. */
function likelyCause({ text, line: firstLine }: Passage, faultLine: number): Fault | undefined {
  if (text.length > LIMITS.documentBytes) return undefined;
  const lines = text.split("\n");
  const isJson = /^\s*[[{]\s*["{[]/.test(text) && !/^\s*\{\{/.test(text);
  for (const { sign, reach, message } of isJson ? CAUSES.slice(0, 3) : CAUSES) {
    const at = lines.findIndex((line, i) => Math.abs(firstLine + i - faultLine) <= reach && sign.test(line));
    if (at >= 0) return { code: "invalid-input", message, line: firstLine + at };
  }
  return undefined;
}
