import type { Patch } from "../../lib/resolve/diff.ts";
import { few, type Line, type Style, styled } from "./text.ts";

const STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan" };

/** The hunks of a unified diff, coloured. */
export function diffLines(diff: string): Line[] {
  return diff
    .split("\n")
    .slice(0, -1)
    .map((line) => {
      const style = STYLES[line.charAt(0)];
      return style ? styled(style, line) : line;
    });
}

export function fieldsOf(patch: Patch, most: number): string {
  return few([...new Set(patch.map(({ path }) => path))], most);
}
