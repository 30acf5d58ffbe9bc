/** corpusmith beside OpusFilter on the same work: normalize, rules, language ID and exact dedup, from files to files. */

import { globSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join } from "node:path";
import { gunzipSync } from "node:zlib";
import {
  type Contender,
  corpusmithCommand,
  dataPath,
  execute,
  freshFolder,
  peer,
  printTable,
  race,
} from "./support.ts";

const bin = peer("opusfilter", ["opusfilter[pycld2]==3.3.1", "heliport==1.0.1"]);
// Its jobs work only in forked processes, which are no longer Python's default.
const FORKING = `import multiprocessing, runpy, sys
multiprocessing.set_start_method("fork")
runpy.run_path(sys.argv.pop(1), run_name="__main__")`;

const RULES = [
  { LengthFilter: {} },
  { LengthRatioFilter: {} },
  { LongWordFilter: {} },
  { HtmlTagFilter: {} },
  { CharacterScoreFilter: { scripts: ["Latin", "Latin"] } },
  { TerminalPunctuationFilter: {} },
  { NonZeroNumeralsFilter: {} },
];

function countLines(path: string): number {
  return readFileSync(path, "utf8").split("\n").length - 1;
}

const CLEANING = {
  cleaned: { uses: "normalize" },
  lid: { uses: "language" },
  filtered: { uses: "filter" },
  unique: { uses: "dedup" },
};

function ours(name: string, languages: string[], files: string[], steps: object): Contender {
  const direction = languages.join("-");
  return {
    name,
    prepare: (folder) =>
      corpusmithCommand(folder, {
        raw: { uses: "read", languages, sources: [{ path: { [languages[0]!]: files[0], [languages[1]!]: files[1] } }] },
        ...steps,
        release: { uses: "export", format: "moses", directions: [direction] },
      }),
    kept: (folder) => countLines(join(folder, "release", direction, `train_${direction}.${languages[0]}`)),
  };
}

function theirs(languages: string[], files: string[], rules: number, detector: string, jobs: number): Contender {
  const filters = [...RULES.slice(0, rules), { [detector]: { languages } }];
  const steps = [
    {
      type: "preprocess",
      parameters: { inputs: files, outputs: ["n.1", "n.2"], preprocessors: [{ WhitespaceNormalizer: {} }] },
    },
    { type: "filter", parameters: { inputs: ["n.1", "n.2"], outputs: ["f.1", "f.2"], filters } },
    { type: "remove_duplicates", parameters: { inputs: ["f.1", "f.2"], outputs: ["out.1", "out.2"] } },
  ];
  return {
    name: `OpusFilter, ${rules} rules, ${detector}, ${jobs} job${jobs > 1 ? "s" : ""}`,
    prepare(folder) {
      writeFileSync(
        join(folder, "config.yaml"),
        JSON.stringify({ common: { output_directory: folder, default_n_jobs: jobs }, steps }),
      );
      return [join(bin, "python"), "-c", FORKING, join(bin, "opusfilter"), "config.yaml"];
    },
    kept: (folder) => countLines(join(folder, "out.1")),
  };
}

/** OpusFilter reads only Moses files, so both tools get Tatoeba in that form. */
function tatoebaFiles(): string[] {
  const folder = freshFolder("tatoeba");
  const table = execute(["unzip", "-p", dataPath("parallel/tatoeba-en-fr/fra-eng.zip"), "fra-eng/fra.txt"], folder);
  const rows = table
    .trimEnd()
    .split(/\r?\n/)
    .map((line) => line.split("\t"));
  return ["en", "fr"].map((language, side) => {
    writeFileSync(join(folder, language), rows.map((cells) => `${cells[side]}\n`).join(""));
    return join(folder, language);
  });
}

/** Five numbered copies of the Bible: large enough that start-up no longer counts. */
function largerFiles(files: string[]): string[] {
  const folder = freshFolder("larger");
  return files.map((file, side) => {
    const lines = gunzipSync(readFileSync(file)).toString().trimEnd().split("\n");
    writeFileSync(
      join(folder, `${side}`),
      [1, 2, 3, 4, 5].flatMap((copy) => lines.map((line) => `${copy} ${line}\n`)).join(""),
    );
    return join(folder, `${side}`);
  });
}

type Corpus = [name: string, languages: string[], files: string[], rounds: number];

/** Any further corpora: a folder for each, with a file named after each of its languages. */
function otherCorpora(): Corpus[] {
  return globSync(dataPath("parallel/other/*")).map((folder) => {
    const languages = readdirSync(folder);
    return [basename(folder), languages, languages.map((language) => join(folder, language)), 3];
  });
}

const cores = availableParallelism();
const bible = ["de", "en"].map((side) => dataPath(`parallel/bible-de-en/bible-uedin-v1.de-en.${side}.gz`));
const corpora: Corpus[] = [
  ["Bible", ["de", "en"], bible, 3],
  ["Tatoeba", ["en", "fr"], tatoebaFiles(), 3],
  ["Bible x 5", ["de", "en"], largerFiles(bible), 1],
  ...otherCorpora(),
];
for (const [corpus, languages, files, rounds] of corpora) {
  const setups: [number, string, number][] = [
    [7, "Cld2Filter", 1],
    [7, "Cld2Filter", cores],
    [3, "Cld2Filter", 1],
    [3, "Cld2Filter", cores],
    [3, "HeliportSimpleFilter", cores],
  ];
  const results = race(
    [
      ours("corpusmith, all its rules", languages, files, CLEANING),
      ours("corpusmith, read and export alone", languages, files, {}),
      ours("corpusmith, read, align and export", languages, files, { aligned: { uses: "align" } }),
      ...setups.map((setup) => theirs(languages, files, ...setup)),
    ],
    rounds,
  );
  const rows = results.map(({ name, seconds, kept }) => [
    name,
    seconds.toFixed(2),
    kept,
    `${(seconds / results[0]!.seconds).toFixed(1)}x`,
  ]);
  printTable(`${corpus}, ${cores} cores, median of ${rounds}`, [["", "seconds", "kept", "time against ours"], ...rows]);
}
