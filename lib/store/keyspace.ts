import type { Connection } from "./connection.ts";

/** A Lua script. It sees `root`, which starts every key, and its first argument decoded as `args`. */
export interface Script {
  name: string;
  lua: string;
}

const PRELUDE = /* lua */ `
local root, call, args = KEYS[1], redis.call, cjson.decode(ARGV[1])
local function key(...) return root .. table.concat({ ... }, ":") end
`;

type Scripted = Record<string, ((root: string, base: string, args: string[]) => Promise<unknown>) | undefined>;

/**
 * The store's keys. All start with BullMQ's prefix, whose hash tag keeps them in one cluster slot, so a script may
 * touch any of them. Free text, such as an id or a group, is only ever a key's last part.
 */
export class Keyspace {
  readonly redis: Connection;
  readonly prefix: string;
  readonly root: string;

  constructor(redis: Connection, prefix: string) {
    this.redis = redis;
    this.prefix = prefix;
    this.root = `${prefix}:store:`;
  }

  key(...parts: string[]): string {
    return this.root + parts.join(":");
  }

  /** Documents go in `opaque` (`ARGV[2]` onwards), because Lua's JSON would damage empty lists and long numbers. */
  run<Reply>(script: Script, args: object, opaque: readonly string[] = []): Promise<Reply> {
    const commands = this.redis as unknown as Scripted;
    const name = `speclane-${script.name}`;
    if (!commands[name]) this.redis.defineCommand(name, { numberOfKeys: 2, lua: PRELUDE + script.lua });
    // Scripts cannot declare the keys that they touch. While a Cluster moves the slot, it holds back a command that
    // names two missing keys, where it would let one that names a single key run on a node with half of the store.
    return commands[name]?.(this.root, `${this.prefix}:`, [JSON.stringify(args), ...opaque]) as Promise<Reply>;
  }
}

export function parsed<Value>(text: string | null | undefined): Value | undefined {
  return text ? (JSON.parse(text) as Value) : undefined;
}

/** Keeps each command short, so that a huge change does not hold Redis up. */
export function inBatches<Item>(items: readonly Item[], size = 500): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));
}
