import { describe, expect, test } from "vitest";
import { render } from "../../index.ts";
import { frozen, readCases } from "../support/cases.ts";

const CODES = { load: "invalid-policy", conflict: "invalid-policy", apply: "policy-failed", diverges: "policy-failed" };
const WORDS = { conflict: /conflicts with/, diverges: /do not settle/, apply: /failed/, load: /./ };

describe.each(["mutation", "priority"])("%s", (suite) => {
  for (const { name, policies, input, namespace, expect: expected, error } of frozen(readCases(suite))) {
    test(name, async () => {
      const rendering = render({
        definitions: [input],
        mode: "replace",
        policies,
        namespaces: namespace ? [namespace] : [],
        platform: "none",
        podTemplates: false,
      });
      if (!error) return expect((await rendering).definitions).toEqual([expected]);
      await expect(rendering).rejects.toMatchObject({
        code: CODES[error],
        message: expect.stringMatching(WORDS[error]),
      });
    });
  }
});
