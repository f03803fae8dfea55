import fc from "fast-check";

const pieces = (list) => fc.array(fc.constantFrom(...list), { maxLength: 6 }).map((parts) => parts.join(""));

/** Text that may or may not be a number, a boolean or a date. */
export const numberLike = fc.oneof(
  pieces([..."0012789_+-..eEx:", "0x", "0X", "0o", "0O", "0b", "0B", "f", "00"]),
  fc.constantFrom(..."y Y yes yEs NO n on OFF True null Null NULL nULL ~ 2024-01-15 12:30 1e999 = <<".split(" ")),
);

/** Text made of what YAML gives a meaning to. */
export const awkwardText = fc.oneof(
  numberLike,
  pieces([..."ab \n\n\t\r#:-?,[]{}&*!|>'\"%@`\\", ": ", " #", "- ", "---", "...", "  ", "\n "]),
  pieces([..."a \n\0\x1b\x7f\u0085\u00a0\u2028\u2029\ufeff\uffffé日😀"]),
  fc.constantFrom("__proto__", "constructor", "toString", ".inf", ".NaN", "k".repeat(1100), "18446744073709551616"),
  fc.string({ unit: "binary", maxLength: 4 }),
);

export const jsonOf = (key, leaf) =>
  fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, leaf, tie("list"), tie("map")),
    list: fc.array(tie("value"), { maxLength: 4 }),
    map: fc.array(fc.tuple(key, tie("value")), { maxLength: 4 }).map(Object.fromEntries),
  })).map;

export const awkwardJson = jsonOf(
  awkwardText,
  fc.oneof(
    { arbitrary: awkwardText, weight: 6 },
    { arbitrary: fc.constantFrom(null, true, false, 0, -1, 1.5, 1e-7, 1e21, Number.MAX_SAFE_INTEGER), weight: 1 },
  ),
);

/** Lines of YAML thrown together, some of which make a document. */
export const yamlSoup = fc
  .array(
    fc.tuple(
      fc.constantFrom("", "", "", "  ", "  ", "    ", " "),
      fc.constantFrom("", "", "", "- ", "- ", "- - ", "-   ", "-"),
      fc.constantFrom("a: ", "b: ", "c:", "d:", "e:   ", "f: ", "on: ", "1: ", "__proto__: ", "g :", "", ""),
      fc.constantFrom(
        ...["", "", "", "x", "x y", "x: y", "x:y", "x:", "0644", "no", "~", "-x", "- x", "-", "x#y", "# c", "é"],
        ...[
          "|",
          "|",
          "|-",
          "|+",
          ">",
          "{}",
          "[]",
          "[x]",
          '"x"',
          '"x\\n"',
          "'x'",
          "''",
          "'x''y'",
          '"x',
          '"x" y',
          '"x"#',
        ],
        ...["&a x", "*a", "!!str 1", ".inf", "9007199254740993", "? x", "x\ty", "%x", "@x", "x, [y]"],
      ),
      fc.constantFrom("", "", "", "", " ", "   ", " # c"),
    ),
    { minLength: 1, maxLength: 6 },
  )
  .map((lines) => `${lines.map((parts) => parts.join("")).join("\n")}\n`);
