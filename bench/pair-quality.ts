/** What the default pair pipeline keeps of good data, and rejects of planted noise. */
import { join } from "node:path";
import {
  dataPath,
  freshFolder,
  linesOf,
  ntrex,
  percent,
  printTable,
  runSteps,
  seededRandom,
  somaliSources,
  writeJsonLines,
} from "./support.ts";

const CLEANING = {
  merged: { uses: "dedup" },
  cleaned: { uses: "normalize" },
  lid: { uses: "language" },
  filtered: { uses: "filter" },
  grouped: { uses: "near-dedup" },
};

function somaliRelease(): void {
  const sources = somaliSources("en_so.tsv.tmx-2020-4-29_3-9.zip");
  const query = runSteps(freshFolder("quality"), {
    raw: { uses: "read", languages: ["en", "so"], sources },
    ...CLEANING,
    final: { uses: "split", dev: 500, test: 500 },
    release: { uses: "export" },
  });
  const rejects = ["raw", ...Object.keys(CLEANING), "final"]
    .map((step) => `SELECT id FROM ${step}_rejected`)
    .join(" UNION ALL ");
  const [counts] =
    query(`WITH sentences AS (SELECT split, lower(unnest([source_text, target_text])) AS text FROM final) SELECT
    (SELECT count(*) FROM raw) AS "rows read", (SELECT count(*) FROM merged) AS "distinct", (SELECT count(*) FROM release) AS released,
    (SELECT count(*) FROM sentences WHERE split <> 'train' AND text IN (SELECT text FROM sentences WHERE split = 'train')) AS leaked,
    (SELECT count(*) FROM raw WHERE id NOT IN (SELECT id FROM release UNION ALL ${rejects})) AS "with no fate"`);
  printTable("English-Somali release", [
    [...Object.keys(counts!), "kept"],
    [...Object.values(counts!), percent(counts!.released!, counts!.distinct!)],
  ]);
}

type Pair = [english: string, other: string];
const random = seededRandom(1);
const pick = <T>(items: T[]): T => items[Math.floor(random() * items.length)]!;

function changeNumber([english, other]: Pair): Pair | undefined {
  const shared = (other.match(/\d+/g) ?? []).filter((number) => english.match(/\d+/g)?.includes(number));
  if (shared.length === 0) return undefined;
  const number = pick(shared);
  return [
    english,
    other.replace(new RegExp(`(?<!\\d)${number}(?!\\d)`), String(Number(number) + 1 + Math.floor(random() * 30))),
  ];
}

function noiseMakers(language: string): Record<string, (pair: Pair, line: number) => Pair | undefined> {
  const strangers = ["orm", "swa", "hau", "fra", "deu", "spa", "nld", "rus"]
    .filter((other) => other !== language)
    .map(ntrex);
  return {
    copy: ([english]) => [english, english],
    "wrong language": ([english], line) => [english, pick(strangers)[line]!],
    swapped: ([english, other]) => [other, english],
    markup: ([english, other]) => [
      english,
      pick([`<div class="post"><p>${other}</p></div>`, `<a href="/page?id=7">${other}</a>`, `[url=/p]${other}[/url]`]),
    ],
    empty: ([english, other]) =>
      pick<Pair>([
        [english, ""],
        [" ", other],
      ]),
    number: changeNumber,
  };
}

function plantedNoise(languages: string[]): void {
  const english = ntrex("eng");
  const table = languages.map((language) => {
    const makers = Object.entries(noiseMakers(language));
    const pairs = ntrex(language).map((other, line): Pair => [english[line]!, other]);
    const rowsOf = (noiseShare: number): object[] =>
      pairs.map((pair, line) => {
        const [kind, make] = pair[1].match(/\d/) && random() < 0.5 ? makers.at(-1)! : pick(makers);
        const noisy = random() < noiseShare ? make(pair, line) : undefined;
        const [source, target] = noisy ?? pair;
        return { source, target, kind: noisy ? kind : "good" };
      });
    const fates = [0, 0.25].flatMap((noiseShare) => {
      const folder = freshFolder("quality");
      writeJsonLines(join(folder, "pairs.jsonl"), rowsOf(noiseShare));
      const query = runSteps(folder, {
        raw: { uses: "read", languages: ["en", language], sources: ["pairs.jsonl"] },
        ...CLEANING,
      });
      const found = query<{ kind: string; rows: number; kept: number }>(
        "SELECT kind, count(*) AS rows, count(*) FILTER (id IN (SELECT id FROM grouped)) AS kept FROM raw GROUP BY kind",
      );
      const of = (kind: string): { rows: number; kept: number } => found.find((each) => each.kind === kind)!;
      const good = percent(of("good").kept, of("good").rows);
      if (noiseShare === 0) return [good];
      const noise = makers.map(([kind]) => of(kind));
      const all = noise.reduce((total, each) => ({ rows: total.rows + each.rows, kept: total.kept + each.kept }));
      return [good, ...[all, ...noise].map(({ rows, kept }) => percent(rows - kept, rows))];
    });
    return [language, ...fates];
  });
  const header = ["NTREX", "clean: kept", "noisy: good kept", "noise rejected", ...Object.keys(noiseMakers(""))];
  printTable("English to each language, clean and with a quarter of the pairs spoiled", [header, ...table]);
}

function somaliIdentification(): void {
  const hornmt = (language: string): string[] => linesOf(dataPath("parallel/hornmt", `${language}.txt`));
  const sets: [string, string[], string[]][] = [
    ["Somali, NTREX", ntrex("eng"), ntrex("som")],
    ["Somali, HornMT", hornmt("eng"), hornmt("som")],
    ["Oromo, NTREX", ntrex("eng"), ntrex("orm")],
    ["Oromo, HornMT", hornmt("eng"), hornmt("orm")],
    ["Afar, HornMT", hornmt("eng"), hornmt("aar")],
  ];
  const folder = freshFolder("quality");
  writeJsonLines(
    join(folder, "rows.jsonl"),
    sets.flatMap(([set, english, other]) => other.map((so, line) => ({ set, en: english[line], so }))),
  );
  const query = runSteps(folder, {
    pairs: { uses: "read", languages: ["en", "so"], sources: ["rows.jsonl"] },
    as_pairs: { uses: "language", skip: ["en"] },
    sentences: { uses: "read", languages: ["so"], sources: ["rows.jsonl"] },
    as_sentences: { uses: "language" },
  });
  const passed = (step: string): Map<unknown, number> =>
    new Map(query(`SELECT "set", count(*) AS rows FROM ${step} GROUP BY 1`).map((row) => [row.set, row.rows!]));
  const results = [passed("as_pairs"), passed("as_sentences")];
  const rows = sets.map(([set, , other]) => [
    set,
    other.length,
    ...results.map((result) => percent(result.get(set) ?? 0, other.length)),
  ]);
  printTable("Passing as Somali", [["set", "sentences", "as a side of a pair", "alone"], ...rows]);
}

somaliRelease();
plantedNoise([
  "som",
  "zho-CN",
  "arb",
  "tha",
  "amh",
  "deu",
  "fin",
  "fra",
  "hau",
  "hin",
  "jpn",
  "nld",
  "orm",
  "rus",
  "spa",
  "swa",
]);
somaliIdentification();
