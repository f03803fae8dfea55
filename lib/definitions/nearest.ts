import { distance } from "fastest-levenshtein";

/** The candidate that `name` most resembles, whatever its case, if one is within `maxEdits` of it. */
export function nearest(name: string, candidates: Iterable<string>, maxEdits = Infinity): string | undefined {
  const typed = name.toLowerCase();
  let best: string | undefined;
  let fewest = maxEdits + 1;
  for (const candidate of candidates) {
    const edits = distance(typed, candidate.toLowerCase());
    if (edits < fewest) [best, fewest] = [candidate, edits];
  }
  return best;
}
