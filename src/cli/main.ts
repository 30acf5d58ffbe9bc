#!/usr/bin/env node
/** The command line. It only parses arguments: each command's code is loaded when it is called, so --help is quick. */
import { enableCompileCache } from "node:module";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { cacheDir } from "../util/cache-dir.ts";
import { errorCode } from "../util/errors.ts";
import type * as Commands from "./commands.ts";
import { reportFailure } from "./failure.ts";

function wholeNumber(least: number, most = Infinity): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number, ${least} ${most < Infinity ? `to ${most}` : "or more"}.`);
  };
}

const program = new Command("corpusmith")
  .description("Takes language-model training data from raw sources to a release, with every row traceable.")
  .version(manifest.version)
  .option("-c, --config <file>", "the config (default: corpusmith.yaml, or corpusmith.toml)")
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('(Run "corpusmith --help" for usage.)')
  .addHelpText("after", "\nTo start: corpusmith init quick-start demo && cd demo && corpusmith run")
  .exitOverride();

/** Shown under a command's help. The first is also shown after a mistake in its arguments. */
const EXAMPLES: Partial<Record<keyof typeof Commands, string[]>> = {
  init: ["quick-start demo"],
  run: ["--limit 100", "filtered -c other.yaml"],
  show: ["filtered --rejected"],
  sql: ['"SELECT reason, count(*) FROM filtered_rejected GROUP BY reason"'],
  trace: ["phrases:7"],
  score: ["my-scorer sentences.txt"],
};

/** Node's own place for it is the temporary folder, where another user of the machine could plant code. */
function keepCompiledCode(): void {
  try {
    enableCompileCache(join(cacheDir(), "code"));
  } catch {
    // A container's user may have no home folder.
  }
}

function command(name: keyof typeof Commands, usage: string, description: string, hidden = false): Command {
  const added = program.command(`${name} ${usage}`.trim(), { hidden }).description(description);
  const examples = EXAMPLES[name]?.map((operands) => `corpusmith ${name} ${operands}`);
  const help = `(Run "corpusmith ${name} --help" for usage.)`;
  added.showHelpAfterError(examples ? `For example: ${examples[0]}\n${help}` : help);
  if (examples) added.addHelpText("after", ["\nFor example:", ...examples].join("\n  "));
  return added.action(async () => {
    keepCompiledCode();
    const commands = await import("./commands.ts");
    const action: (options: object, ...operands: string[]) => unknown = commands[name];
    await action(added.optsWithGlobals(), ...added.processedArgs);
  });
}

const JSON_OPTION = ["--json", "print JSON"] as const;

command("init", "[recipe] [folder]", "write a commented starter project; with no recipe, list them");
command("run", "[step]", "run what is out of date, up to STEP if given")
  .option("--dry-run", "say what would run, with prompts and estimated cost; send and keep nothing")
  .option("--limit <rows>", "a trial run on the first rows of the sources", wholeNumber(1))
  .option("--retry-failed", "ask again for the replies and scores that failed")
  .addOption(new Option("--on <where>", "where to run").choices(["local", "slurm"]).default("local"))
  .option("--wait", "wait for the jobs on Slurm to end")
  .option("--no-wait", "submit batch jobs and return; a later run collects them")
  .option("--round <name>", "for a config of rounds: run up to this one")
  .option("--refresh", "ask remote sources again what they hold")
  .option("--threads <count>", "threads to use (default: every core)", wholeNumber(1))
  .option(...JSON_OPTION);
command("status", "", "each step's state, rows, rejects, time and cost").option(...JSON_OPTION);
command("cancel", "[step]", "cancel this project's Slurm and batch jobs; what they finished is kept").option(
  ...JSON_OPTION,
);
command("show", "<step>", "a step's schema, summary and first rows")
  .option("--rejected", "show its rejects")
  .option("-n, --rows <count>", "how many rows (default: 5)", wholeNumber(0))
  .option(...JSON_OPTION);
command("sql", "<query>", "query the steps: each is a view <step>, and its rejects <step>_rejected").option(
  ...JSON_OPTION,
);
command("trace", "<id>", "a row's ancestors, descendants and fate at every step").option(...JSON_OPTION);
command("verify", "", "check the checksums and the lineage rules").option(...JSON_OPTION);
command("view", "", "browse the pipeline and its rows in a local web page").option(
  "--port <number>",
  "the port on 127.0.0.1 (default: 4747, or a free one)",
  wholeNumber(0, 65_535),
);
command("report", "[file]", "write a summary as one HTML file (default: report.html)").option(
  "--rows <count>",
  "also show so many rows and rejects of each step; by default it holds no row text",
  wholeNumber(0, 100),
);
command("score", "<model> [file]", "score each line or row of a file, or of standard input, with a trained scorer")
  .option("--column <name>", "the column of a table that holds the text (default: text)")
  .option("--threads <count>", "threads to use (default: every core)", wholeNumber(1))
  .option("--json", "print a JSON line with each text and its score");
command("doctor", "", "what this machine can run, and how to add the rest").option(...JSON_OPTION);
command("gc", "", "remove runs that are no longer used")
  .option("--journal", "also remove the stored replies and scores, which were paid for")
  .option("--dry-run", "say what would go, and remove nothing")
  .option(...JSON_OPTION);
command("task", "<file> <phase> <index>", "one task of a job", true).option(
  "--threads <count>",
  "threads to use",
  wholeNumber(1),
);

// A reader such as "head" may close the pipe early.
process.stdout.on("error", (error) => {
  if (errorCode(error) !== "EPIPE") process.exit(reportFailure(error));
});

await program.parseAsync().catch((error: unknown) => {
  process.exitCode = reportFailure(error);
});
