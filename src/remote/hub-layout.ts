/** Which files of a Hub dataset make up a config and a split: by its card or, failing that, by their names. */
import { matchLanguages } from "../text/language-tags.ts";
import { toArray } from "../util/collections.ts";
import { UserError } from "../util/errors.ts";
import { suggest } from "../util/suggest.ts";
import type { Address } from "./listing.ts";

type DataFiles = string | (string | { split: string; path: string | string[] })[];

interface Config {
  config_name: string;
  data_files?: DataFiles;
  data_dir?: string;
  default?: boolean;
}

export interface Card {
  license?: string | string[];
  license_name?: string;
  configs?: Config[];
}

const DATA_FILE = /\.(parquet|jsonl?|ndjson|csv|tsv|txt|tmx)(\.(gz|zst))?$|\.zip$/i;
const METADATA = /(^|\/)(\.|dataset_(infos?|dict)\.json$|state\.json$|requirements\.txt$)/;
const SPLIT_WORDS = {
  train: "train|training",
  validation: "validation|valid|dev|val",
  test: "test|testing|eval|evaluation",
};

function splitNamedIn(path: string): string | undefined {
  const sharded = /(?:^|\/)data\/([\w.]+)-\d{5}-of-\d{5}/.exec(path)?.[1];
  return (
    sharded ??
    Object.entries(SPLIT_WORDS).find(([, words]) => new RegExp(`(^|[/._ \\d-])(${words})[/._ \\d-]`).test(path))?.[0]
  );
}

function namesLanguages(name: string, languages: string[]): boolean {
  const tags = languages.length === 2 ? name.split(/-/.test(name) ? "-" : "_") : [name];
  return languages.length > 0 && tags.length === languages.length && !matchLanguages(tags, languages).includes(-1);
}

function chooseConfig({ url, config, languages }: Address, configs: Config[]): Config {
  const names = configs.map(({ config_name }) => config_name);
  const chosen = config
    ? configs.find(({ config_name }) => config_name === config)
    : (configs.find(({ config_name }) => namesLanguages(config_name, languages)) ??
      configs.find((each) => each.default || each.config_name === "default" || configs.length === 1));
  if (chosen) return chosen;
  throw new UserError(
    config
      ? `${url} has no config "${config}". ${suggest(config, names)}`
      : `${url} has several configs. Set "config" to one of: ${names.slice(0, 40).join(", ")}.`,
  );
}

/** Only train by default: test rows must never slip into a corpus unasked. */
function chooseSplits({ url, splits }: Address, available: string[], notes: string[]): string[] {
  const missing = splits?.find((split) => !available.includes(split));
  if (missing) throw new UserError(`${url} has no split "${missing}". ${suggest(missing, available)}`);
  if (splits || available.length === 1) return splits ?? available;
  if (!available.includes("train"))
    throw new UserError(`${url} has no train split. Set "split" to one or more of: ${available.join(", ")}.`);
  notes.push(
    `${url}: only the train split was read. It also has ${available.filter((split) => split !== "train").join(", ")}.`,
  );
  return ["train"];
}

export async function chooseFiles(
  address: Address,
  card: Card,
  listBelow: (patterns: string[]) => Promise<string[]>,
  notes: string[],
): Promise<string[]> {
  let config: Config | undefined;
  if (card.configs?.every((each) => each.config_name) && card.configs.length > 0)
    config = chooseConfig(address, card.configs);
  const inFolder = (path: string): string =>
    config?.data_dir ? `${config.data_dir.replace(/\/$/, "")}/${path}` : path;
  if (config?.data_files) {
    const groups = toArray(config.data_files).map((group) =>
      typeof group === "string" ? { split: "train", path: group } : group,
    );
    const files: string[] = [];
    for (const split of chooseSplits(address, [...new Set(groups.map((group) => group.split))], notes)) {
      files.push(
        ...(await listBelow(
          groups.filter((group) => group.split === split).flatMap(({ path }) => toArray(path).map(inFolder)),
        )),
      );
    }
    return files;
  }

  let files = (await listBelow([inFolder("**")])).filter((path) => DATA_FILE.test(path) && !METADATA.test(path));
  if (files.length === 0) {
    throw new UserError(
      `${address.url} has no data files. If it is built by a script, try its Parquet copy: revision: refs/convert/parquet`,
    );
  }
  const folders = [...new Set(files.flatMap((path) => path.split("/").slice(0, -1)))];
  const folder = config
    ? undefined
    : (address.config ?? folders.find((name) => namesLanguages(name, address.languages)));
  if (folder && folders.includes(folder)) files = files.filter((path) => path.split("/").includes(folder));
  else if (folder && folder !== "default")
    throw new UserError(`${address.url} has no config "${folder}". ${suggest(folder, folders)}`);
  const hasSplits = files.some(splitNamedIn);
  const splitOf = (path: string): string => splitNamedIn(path) ?? (hasSplits ? "other" : "train");
  return chooseSplits(address, [...new Set(files.map(splitOf))], notes).flatMap((split) =>
    files.filter((path) => splitOf(path) === split),
  );
}
