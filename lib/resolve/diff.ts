import type { Json } from "../definitions/json.ts";

export type PatchOperation = { op: "add" | "replace"; path: string; value: Json } | { op: "remove"; path: string };

/** RFC 6902. The path of an `add` or a `replace` is where its value stands in the finished document. */
export type Patch = PatchOperation[];
