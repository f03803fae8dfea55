// An embedded apply of the change on its input. It prints the change's id once that is accepted.
import { json } from "node:stream/consumers";
import { openSession } from "../../backend/open.ts";

const { location, request } = await json(process.stdin);
const { backend } = await openSession(location, { notify: () => {}, actor: "test", policies: "leave" });
const { id } = await backend.submit(request);
console.log(id);
await backend.change(id, { waitMs: 60_000 });
await backend.close();
