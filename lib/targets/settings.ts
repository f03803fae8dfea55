interface CommonSettings {
  /** How many changes to this target may be in the stages at once, over all workers. */
  maxInFlight: number;
  /** The deadline of each call to it. */
  timeoutMs: number;
}

export interface KubernetesSettings extends CommonSettings {
  type: "kubernetes";
  kubeconfig?: string;
  context?: string;
  /** Field managers, besides kubectl, Helm and kapp, whose fields count as hand edits. A trailing `*` matches any rest. */
  manualManagers?: string[];
}

export interface MarathonSettings extends CommonSettings {
  type: "marathon";
  url: string;
  /** The environment variable that holds the whole `Authorization` header. */
  authorizationEnv?: string;
  /** Cancel a running deployment instead of waiting for it. */
  force?: boolean;
  /** On 0.8 and 1.1, unset a field by rewriting the app's whole parent group. */
  rewriteParentGroup?: boolean;
  /** How long one attempt waits for a running deployment to give up its lock. */
  lockWaitMs?: number;
}

export interface DirectorySettings extends CommonSettings {
  type: "directory";
  path: string;
  platform: string;
}

export interface WebhookSettings extends CommonSettings {
  type: "webhook";
  url: string;
  platform: string;
  /** The environment variable that holds the signing secret. */
  secretEnv?: string;
}

/** One entry of the configuration's `targets`, with defaults filled in and paths made absolute. */
export type TargetSettings = KubernetesSettings | MarathonSettings | DirectorySettings | WebhookSettings;
