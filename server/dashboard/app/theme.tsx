import { Contrast } from "lucide-preact";
import type { VNode } from "preact";

const KEY = "speclane-theme";

export function restoreTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "system";
}

/** Switching back to what the system uses follows the system again. */
function switchTheme(): void {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(KEY) === opposite) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, opposite);
  restoreTheme();
}

export function ThemeSwitch(): VNode {
  return (
    <button type="button" title="Switch between light and dark" onClick={switchTheme}>
      <Contrast />
    </button>
  );
}
