import { useEffect, useState } from "preact/hooks";

export type Parameters = Record<string, string | number | boolean | undefined>;

/** All that a page shows follows from its address, such as `/#/changes?state=failed`, so any view can be shared. */
interface Route {
  page: string;
  query: Record<string, string | undefined>;
}

export type PageProps = Pick<Route, "query">;

export function withQuery(path: string, parameters: Parameters = {}): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return query === "" ? path : `${path}?${query.replaceAll("%2F", "/")}`;
}

export function href(page: string, parameters?: Parameters): string {
  return withQuery(`/#/${page}`, parameters);
}

export function go(page: string, parameters?: Parameters): void {
  location.assign(href(page, parameters));
}

/** Changes the page's parameters and starts its list again, without adding a step to the Back button. */
export function refine(parameters: Parameters): void {
  const { page, query } = currentRoute();
  location.replace(href(page, { ...query, cursor: undefined, ...parameters }));
}

function currentRoute(): Route {
  const [, page = "", query] = /^#?\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function useRoute(): Route {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const update = (): void => setHash(location.hash);
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return currentRoute();
}
