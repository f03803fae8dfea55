import type { Config } from "../lib/config/config.ts";
import { SpeclaneError } from "../lib/definitions/errors.ts";
import type { Caller } from "../lib/pipeline/work.ts";
import { type Keyspace, parsed } from "../lib/store/keyspace.ts";
import type { TargetFacts, Targets } from "../lib/targets/registry.ts";

/** What workers tell the store about their configuration. */
interface Published {
  targets: (TargetFacts & { namespace?: string })[];
  mask: string[];
}

/**
 * The targets that changes can name. They come from the configuration. A producer that has only a Redis URL, or lacks
 * the workers' kubeconfig, goes by what the workers have published.
 */
export class Catalog {
  readonly mask: readonly string[];
  readonly #facts: readonly TargetFacts[];
  readonly #borrowed: boolean;
  readonly #keys: Keyspace;
  readonly #targets: Targets;

  static async open(keys: Keyspace, config: Config, targets: Targets, mayBorrow: boolean): Promise<Catalog> {
    const published = mayBorrow && config.file === undefined ? await readPublished(keys) : undefined;
    return new Catalog(keys, targets, published ?? { targets: targets.list(), mask: config.mask }, !!published);
  }

  private constructor(keys: Keyspace, targets: Targets, known: Published, borrowed: boolean) {
    this.mask = known.mask;
    this.#facts = known.targets;
    this.#borrowed = borrowed;
    this.#keys = keys;
    this.#targets = targets;
  }

  list(caller?: Caller): TargetFacts[] {
    return this.#facts.filter(({ name }) => caller?.targets?.includes(name) ?? true);
  }

  /** With no name, the only target there is. */
  find(name: string | undefined, caller?: Caller): TargetFacts {
    const open = this.list(caller);
    const found = name === undefined && open.length === 1 ? open[0] : open.find((target) => target.name === name);
    if (found) return found;
    const names = open.map((target) => target.name).join(", ") || "none";
    if (name === undefined)
      throw new SpeclaneError("invalid-input", `name a target with --target; there are: ${names}`);
    if (caller?.targets && this.#facts.some((target) => target.name === name)) {
      throw new SpeclaneError("forbidden", `this token may not use target ${name}, only: ${names}`);
    }
    throw new SpeclaneError("invalid-input", `unknown target ${JSON.stringify(name)}; there are: ${names}`);
  }

  async defaultNamespace(name: string): Promise<string> {
    const theirs = async (): Promise<string | undefined> =>
      (await readPublished(this.#keys))?.targets.find((target) => target.name === name)?.namespace;
    if (this.#borrowed) return (await theirs()) ?? "default";
    return this.#targets
      .defaultNamespace(name)
      .catch(async (error: unknown) => (await theirs()) ?? Promise.reject(error));
  }

  async publish(): Promise<void> {
    const targets = await Promise.all(
      this.#facts.map(async (facts) => ({
        ...facts,
        namespace: await this.defaultNamespace(facts.name).catch(() => undefined),
      })),
    );
    const published: Published = { targets, mask: [...this.mask] };
    await this.#keys.redis.set(this.#keys.key("catalog"), JSON.stringify(published));
  }
}

async function readPublished(keys: Keyspace): Promise<Published | undefined> {
  return parsed(await keys.redis.get(keys.key("catalog")));
}
