/** Thrown anywhere in the fake to end a request with this reply. */
export class Refusal extends Error {
  constructor(status, body) {
    super(`refused with ${status}`);
    this.status = status;
    this.body = typeof body === "string" ? { message: body } : body;
  }
}

/** `1.4.13` as 104, so that releases compare as numbers. */
export function levelOf(release) {
  const [major, minor] = release.split(".").map(Number);
  return major * 100 + minor;
}

export function invalid(level, problems) {
  if (level < 101) return new Refusal(422, { errors: problems.map(([attribute, error]) => ({ attribute, error })) });
  const details = problems.map(([path, error]) => ({ path: `/${path}`, errors: [error] }));
  return new Refusal(422, { message: "Object is not valid", details });
}
