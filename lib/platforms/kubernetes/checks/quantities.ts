import { type Json, own } from "../../../definitions/json.ts";
import { objectOr } from "../schema/openapi.ts";
import type { Check } from "./check.ts";

const DECIMAL_SUFFIXES = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/** A quantity in thousandths, rounded up as the server rounds resources. NaN if it is not one. */
function millis(quantity: Json | undefined): number {
  if (typeof quantity !== "string" && typeof quantity !== "number") return Number.NaN;
  const text = String(quantity).trim();
  const suffix = /[A-Za-z]?i?$/.exec(text.slice(-2))?.[0] ?? "";
  const binary = BINARY_SUFFIXES.indexOf(suffix);
  const decimal = DECIMAL_SUFFIXES.indexOf(suffix);
  const scale = binary >= 0 ? 1024 ** binary : decimal >= 0 ? 1000 ** (decimal - 3) : Number.NaN;
  // Twelve digits hide the error of binary fractions, by which 1.1 would exceed 1100m.
  return Math.ceil(Number((Number(text.slice(0, text.length - suffix.length)) * scale * 1000).toPrecision(12)));
}

export const checkResources: Check = (resources, report) => {
  const limits = objectOr(resources.limits);
  for (const [name, limit] of Object.entries(limits)) {
    if (millis(limit) < 0) report(["limits", name], "must not be negative");
  }
  for (const [name, request] of Object.entries(objectOr(resources.requests))) {
    const amount = millis(request);
    if (amount < 0) report(["requests", name], "must not be negative");
    if (amount > millis(own(limits, name))) report(["requests", name], `must not be more than the ${name} limit`);
  }
};
