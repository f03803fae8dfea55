import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const FOLDER = dirname(createRequire(import.meta.url).resolve("#data/kubernetes/early.json"));

export const dataFile = (name: string): string => join(FOLDER, name);

export const readTable = <Table>(name: string): Table => JSON.parse(readFileSync(dataFile(name), "utf8"));
