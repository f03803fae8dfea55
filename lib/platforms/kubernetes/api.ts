import type { MergeRules } from "../../resolve/merge-rules.ts";

/** What converting and merging need to know about one cluster's API. */
export interface KubernetesApi {
  /** `kubernetes@1.34` */
  readonly label: string;
  /** The 34 of 1.34. */
  readonly minor: number;
  serves(apiVersion: string, kind: string): boolean;
  /** For a built-in kind, even in an API version that is not served. Custom resources have none. */
  mergeRules(apiVersion: string, kind: string): MergeRules | undefined;
}
