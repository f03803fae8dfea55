import { SpeclaneError } from "../definitions/errors.ts";
import { Activity } from "./activity.ts";
import { Changes } from "./changes.ts";
import { Claims } from "./claims.ts";
import type { Connection } from "./connection.ts";
import { Definitions } from "./definitions.ts";
import { Dialects } from "./dialects.ts";
import { Keyspace } from "./keyspace.ts";
import { PolicySets } from "./policy-sets.ts";

/** Raise it, with a migration, when stored data changes in a way that this release would misread. */
export const FORMAT = 1;

/** Everything that speclane keeps in Redis, apart from BullMQ's jobs. */
export interface Store {
  keys: Keyspace;
  changes: Changes;
  claims: Claims;
  definitions: Definitions;
  policySets: PolicySets;
  dialects: Dialects;
  activity: Activity;
}

export interface StoreSettings {
  prefix: string;
  revisionsKept: number;
}

/** Refuses a store in a newer format before anything is written to it. */
export async function openStore(redis: Connection, { prefix, revisionsKept }: StoreSettings): Promise<Store> {
  const keys = new Keyspace(redis, prefix);
  const format = await redis.get(keys.key("format"));
  if (format === null) await redis.set(keys.key("format"), FORMAT, "NX");
  else if (format !== String(FORMAT)) {
    const message = `the store is in format ${format}, and this release reads format ${FORMAT}; upgrade speclane`;
    throw new SpeclaneError("unavailable", message);
  }
  return {
    keys,
    changes: new Changes(keys),
    claims: new Claims(keys, revisionsKept),
    definitions: new Definitions(keys),
    policySets: new PolicySets(keys),
    dialects: new Dialects(keys),
    activity: new Activity(keys),
  };
}

/** Whether it has never accepted a change. */
export async function isUnused({ keys }: Store): Promise<boolean> {
  return (await keys.redis.exists(keys.key("seq"))) === 0;
}
