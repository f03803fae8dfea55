/** An empty part is absent. `tag` keeps its `:` or `@`, and holds both where an image has a tag and a digest. */
export interface ImageParts {
  domain: string;
  path: string;
  tag: string;
}

export function splitImage(image: string): ImageParts {
  const slash = image.indexOf("/");
  const first = slash < 0 ? "" : image.slice(0, slash);
  const domain = first.includes(".") || first.includes(":") || first === "localhost" ? first : "";
  const rest = domain ? image.slice(slash + 1) : image;
  const tagAt = rest.search(/[:@]/);
  return tagAt < 0 ? { domain, path: rest, tag: "" } : { domain, path: rest.slice(0, tagAt), tag: rest.slice(tagAt) };
}

export function withImageParts(image: string, given: ImageParts): string {
  const old = splitImage(image);
  const domain = given.domain || old.domain;
  return `${domain && `${domain}/`}${given.path || old.path}${given.tag || old.tag}`;
}
