import { createRequire } from "node:module";
import type { Format, FuncKeywordDefinition } from "ajv";

const BASE64_ALPHABET = /^[A-Za-z0-9+/]*={0,2}$/;

function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]/g, "");
  return joined.length % 4 === 0 && BASE64_ALPHABET.test(joined);
}

const fitsBits = (bits: number): Format => ({
  type: "number",
  validate: (value: number) => value >= -(2 ** (bits - 1)) && value <= 2 ** (bits - 1) - 1,
});

/** The values of `format` that are checked, each with what it asks for. Any other is ignored. */
export const FORMATS: Readonly<Record<string, { format: Format; expected: string }>> = {
  int32: { format: fitsBits(32), expected: "an integer that fits in 32 bits" },
  int64: { format: fitsBits(64), expected: "an integer that fits in 64 bits" },
  byte: { format: isBase64, expected: "base64" },
  "date-time": {
    format: /^\d{4}-\d\d-\d\dT\d\d?:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d)$/i,
    expected: "a time such as 2024-05-01T12:00:00Z",
  },
  // Kubernetes trims a quantity, and reads missing digits as zero.
  quantity: {
    format: /^\s*(?=\S)[+-]?\d*(\.\d*)?([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?\s*$/,
    expected: "a quantity such as 500m, 2, 128Mi or 1G",
  },
};

/**
 * `pattern` for schemas that users supply: in Go's syntax, and matched in linear time, so that none can stall a worker.
 * One that does not compile is left for the target to judge.
 */
export const RE2_PATTERN: FuncKeywordDefinition = {
  keyword: "re2Pattern",
  type: "string",
  errors: false,
  compile(pattern: string) {
    // Loaded here because few runs need it.
    const { RE2JS } = createRequire(import.meta.url)("re2js") as typeof import("re2js");
    try {
      const compiled = RE2JS.compile(pattern);
      return (text: string) => compiled.test(text);
    } catch {
      return () => true;
    }
  },
};
