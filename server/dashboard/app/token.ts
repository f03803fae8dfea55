const KEY = "speclane-token";

/** It goes out only in a header that this page's own script sets, so another site cannot act with it. */
export function savedToken(): string | undefined {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) ?? undefined;
}

/** Unless it is to be remembered, it lasts as long as the tab. */
export function saveToken(token: string, remember: boolean): void {
  (remember ? localStorage : sessionStorage).setItem(KEY, token);
}

export function forgetToken(): void {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}
