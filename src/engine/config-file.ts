/** Reads a YAML or TOML file, and finds the line of any key in it. */
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { parse as parseToml, TomlError } from "smol-toml";
import { type ErrorCode, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type ScalarTag } from "yaml";
import { decodeText } from "../formats/encoding.ts";
import { ConfigError, errorCode, type KeyPath, messageOf } from "../util/errors.ts";

const DEFAULT_CONFIGS = ["corpusmith.yaml", "corpusmith.yml", "corpusmith.toml"];
const QUOTE_IT = "Put a value in quotes if it holds a colon and a space, or starts with a symbol.";
const YAML_ADVICE: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: "Indent with spaces.",
  BAD_INDENT: "Line it up with the keys beside it, and close any { or [ above it.",
  DUPLICATE_KEY: "Rename or remove one of the two.",
  BLOCK_AS_IMPLICIT_KEY: `Check its indentation. ${QUOTE_IT}`,
  BAD_SCALAR_START: QUOTE_IT,
  UNEXPECTED_TOKEN: QUOTE_IT,
  BAD_DQ_ESCAPE: "Put a pattern or a path with backslashes in single quotes.",
};

/** As numbers, 007 and a long id would lose digits. */
const DIGITS_AS_TEXT: ScalarTag = {
  tag: "tag:yaml.org,2002:str",
  default: true,
  test: /^(0\d+|\d{16,})$/,
  resolve: (text) => text,
};

export interface ConfigSource {
  data: unknown;
  /** Where a key is, as "file:line". A key that is absent gives the place of its nearest parent. */
  locate(path: KeyPath): string;
}

function fromYaml(file: string, text: string): ConfigSource {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    lineCounter,
    merge: true,
    prettyErrors: false,
    logLevel: "error",
    customTags: (tags) => [DIGITS_AS_TEXT, ...tags],
  });
  const at = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  const [error] = document.errors;
  if (error?.code === "MULTIPLE_DOCS")
    throw new ConfigError(`${at(error.pos[0])}: a second document starts here. Remove the "---".`);
  if (error) {
    const problem = `${error.message}. ${YAML_ADVICE[error.code] ?? ""}`.trimEnd();
    throw new ConfigError(`${at(error.pos[0])}: this is not valid YAML: ${problem}`);
  }
  let data: unknown;
  try {
    data = document.toJS();
  } catch (cause) {
    throw new ConfigError(
      `${file}: this is not valid YAML: ${messageOf(cause)}. Put a value that starts with * in quotes.`,
    );
  }
  return {
    data,
    locate(path): string {
      let node: unknown = document.contents;
      let offset = 0;
      for (const key of path) {
        const pair = isMap(node)
          ? node.items.find((item) => isScalar(item.key) && `${item.key.value}` === key)
          : undefined;
        node = isSeq(node) ? node.items[Number(key)] : pair?.value;
        const marker = pair?.key ?? node;
        if (isNode(marker)) offset = marker.range?.[0] ?? offset;
      }
      return at(offset);
    },
  };
}

/** The TOML parser keeps no positions, so this follows the path through the text, one key after another. */
function tomlLineOf(text: string, path: KeyPath): number {
  const bare = text.replace(/^\s*#.*$/gm, (comment) => comment.replace(/[^\n]/g, " "));
  let offset = 0;
  const advance = (pattern: string, times = 1): void => {
    const matches = [...bare.slice(offset).matchAll(new RegExp(pattern, "gm"))];
    offset += matches[times - 1]?.index ?? 0;
  };
  const keyPattern = (key: unknown): string => `(?<=(?:^|[[{,.])\\s*["']?)${RegExp.escape(String(key))}["']?\\s*`;
  for (const [depth, key] of path.entries()) {
    const line = bare.slice(offset).split("\n", 1)[0]!;
    if (typeof key === "string") advance(`${keyPattern(key)}[=.\\]]`);
    else if (line.includes("=")) advance("(?<=[[,]\\s*)\\{", key + 1);
    else if (key > 0) {
      offset += line.length;
      advance(`${keyPattern(path[depth - 1])}\\]\\]`, key);
    }
  }
  return bare.slice(0, offset).split("\n").length;
}

function fromToml(file: string, text: string): ConfigSource {
  try {
    return { data: structuredClone(parseToml(text)), locate: (path) => `${file}:${tomlLineOf(text, path)}` };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw new ConfigError(`${file}:${error.line}: ${error.message.split("\n")[0]}`);
  }
}

function whyUnreadable(file: string, error: unknown): string {
  switch (errorCode(error)) {
    case "ENOENT":
      return `There is no config at ${file}. Go to your project's folder, name a config with --config, or start a project with "corpusmith init".`;
    case "EISDIR":
      return `${file} is a folder. Name the file in it, such as ${join(file, DEFAULT_CONFIGS[0]!)}.`;
    default:
      return `Cannot read the config ${file}: ${messageOf(error)}`;
  }
}

export function readConfigFile(file: string): ConfigSource {
  let text: string;
  try {
    text = decodeText(readFileSync(file), file).replace(/\r\n?/g, "\n");
  } catch (error) {
    throw new ConfigError(whyUnreadable(file, error));
  }
  // Text that was copied from a web page looks right, and is not.
  const pasted = text.split("\n").findIndex((line) => /^\s*\u00a0\s*\w+ ?[:=]\s|^[ -]*\w+(:| ?=)\u00a0/.test(line));
  if (pasted >= 0) throw new ConfigError(`${file}:${pasted + 1}: this line has a no-break space. Type a plain one.`);
  return extname(file).toLowerCase() === ".toml" ? fromToml(file, text) : fromYaml(file, text);
}

/** The config at a path, the folder that its paths are relative to, and the name of its work folder. */
export function findConfig(configFile?: string): { source: ConfigSource; baseDir: string; name: string } {
  const file = configFile ?? DEFAULT_CONFIGS.find((name) => existsSync(name)) ?? DEFAULT_CONFIGS[0]!;
  const name = basename(file, extname(file)).replace(/^config[_-](?=.)/, "");
  return { source: readConfigFile(file), baseDir: dirname(resolve(file)), name };
}
