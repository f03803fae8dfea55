export { ChangeError, Client, type ClientOptions, type WaitOptions } from "./backend/client.ts";
export { type ErrorCode, type Fault, SpeclaneError, type Warning } from "./lib/definitions/errors.ts";
export type { Json, JsonObject } from "./lib/definitions/json.ts";
export { parseDefinitions } from "./lib/definitions/parse.ts";
export type { Change, ChangeRequest, Result } from "./lib/pipeline/change.ts";
export { type Rendered, type RenderOptions, render } from "./lib/pipeline/library.ts";
