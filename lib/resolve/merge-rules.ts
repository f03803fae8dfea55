/** What a schema says about merging one value. Where there are no rules, RFC 7386 holds. */
export interface MergeRules {
  /** `merge` on a list: by `keys`, or as a union of scalars if there are none. `replace` on a map: whole. */
  readonly strategy?: "merge" | "replace";
  /** The fields that together identify a list element. The first is the one that patch directives name. */
  readonly keys?: readonly string[];
  /** The rules for a field of this map or, on a list, of its elements. */
  field(name: string): MergeRules | undefined;
}
