import { readFileSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { SpeclaneError } from "../lib/definitions/errors.ts";
import { COMMANDS, type CommandEntry } from "./commands.ts";
import { EXIT, type Exit } from "./exit.ts";
import { GLOBAL_FLAGS, type GlobalOptions } from "./flags.ts";
import type { Terminal } from "./output/terminal.ts";

export interface Parsed {
  command?: CommandEntry;
  args: string[];
  options: never;
  /** Set if there is nothing to run: the line is wrong, or asked for help. */
  stop?: Exit | SpeclaneError;
}

const ABOUT = "Fits definitions to their target's version, applies policies by priority, and deploys the difference.";

const FOOTER = `
Examples:
  speclane render -f app.yaml --platform kubernetes@1.25
  speclane diff -f manifests/ --group shop --replace
  speclane apply -f manifests/ --group shop --replace

With neither --server nor --redis, a command runs the whole pipeline itself.
Exit codes: 0 done, 1 a difference was found, 2 rejected, 3 any other failure.
Each command has its own help, as in: speclane apply --help`;

/** Reads the command line against the table, and tells the terminal which format was asked for. It runs nothing. */
export function parse(argv: string[], terminal: Terminal): Parsed {
  const parsed: Parsed = { args: [], options: {} as never };
  const program = buildProgram(parsed, terminal);
  try {
    program.parse(respelled(argv), { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    parsed.stop = error.exitCode === 0 ? EXIT.done : refusalOf(error, parsed.command);
  }
  const { output, version } = program.opts<GlobalOptions>();
  terminal.format = output;
  if (!version) return parsed;
  printVersion(terminal);
  return { ...parsed, stop: EXIT.done };
}

/** As kubectl does, it takes `help dlq list`, and `-o=json`, which commander would read as the value `=json`. */
function respelled(argv: string[]): string[] {
  const words = argv[0] === "help" ? [...argv.slice(1), "--help"] : argv;
  return words.map((word) => word.replace(/^(-[fno])=(?=.)/, "$1"));
}

function buildProgram(parsed: Parsed, terminal: Terminal): Command {
  const program = new Command("speclane")
    .description(ABOUT)
    .exitOverride()
    .helpOption("-h, --help", "show help and examples")
    .helpCommand(false)
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
    .configureOutput({
      outputError: () => {},
      // Commander answers a line that names no command with help, also when it only asks for the version.
      writeErr: (help) => program.opts().version || terminal.note(...help.trimEnd().split("\n")),
    })
    .addHelpText("after", FOOTER);
  for (const flag of GLOBAL_FLAGS) program.addOption(flag);

  const built = new Map([["", program]]);
  for (const entry of COMMANDS) {
    const words = entry.name.split(" ");
    const parent = built.get(words.slice(0, -1).join(" ")) ?? program;
    const command = parent.command(words.at(-1) ?? "");
    built.set(entry.name, command);
    describe(command.helpCommand(false), entry);
    parent.hook("preSubcommand", (_, chosen) => {
      if (chosen === command) parsed.command = entry;
    });
    if (!entry.load) continue;
    command.action(() => {
      Object.assign(parsed, { args: command.args, options: command.optsWithGlobals() });
    });
  }
  return program;
}

function describe(command: Command, { heading, summary, details, args, flags, examples }: CommandEntry): void {
  command.summary(summary).description([`${summary[0]?.toUpperCase()}${summary.slice(1)}.`, details].join(" ").trim());
  if (heading) command.helpGroup(`${heading}:`);
  for (const [name, meaning] of Object.entries(args ?? {})) command.argument(name, meaning);
  for (const flag of flags ?? []) command.addOption(flag);
  if (examples) command.addHelpText("after", `\nExamples:\n${examples.map((line) => `  ${line}`).join("\n")}`);
}

function refusalOf({ code, message }: CommanderError, command: CommandEntry | undefined): SpeclaneError {
  if (code === "commander.help") return new SpeclaneError("invalid-input", "name one of the commands");
  const problem = message.replace(/^error: /, "").replace(/\n\(Did (.*)\)/, "; did $1");
  const help = ["speclane", command?.name, "--help"].filter(Boolean).join(" ");
  return new SpeclaneError("invalid-input", `${problem.replace(/\.$/, "")} (see ${help})`);
}

function printVersion(terminal: Terminal): void {
  const manifest = readFileSync(new URL("../../package.json", import.meta.url), "utf8");
  const { version } = JSON.parse(manifest) as { version: string };
  terminal.result({ version }, [version]);
}
