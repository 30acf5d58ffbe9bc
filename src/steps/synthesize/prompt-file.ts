/** Prompts that are kept in files. */
import { readFileSync } from "node:fs";
import { settingFile } from "../../engine/setting-files.ts";
import { decodeText } from "../../formats/encoding.ts";
import { SettingError } from "../../util/errors.ts";

/** Without what editors add and remove unseen, which would make every request a new one. */
function textOf(file: string): string {
  return decodeText(readFileSync(file), file)
    .replace(/[ \t]*(\r\n?|\n)/g, "\n")
    .trimEnd();
}

/** What to write in place of a Python prompt: its longest string, with the fields in Jinja's form. */
function pythonAdvice(file: string): string {
  const strings = [...textOf(file).matchAll(/("""|''')(.*?)\1|\bf(["'])(.*?)\3\s*$/gms)].map(
    (match) => match[2] ?? match[4]!,
  );
  const [longest = "Write questions about this text: {text}"] = strings
    .filter((text) => text.includes("{"))
    .sort((a, b) => b.length - a.length);
  const jinja = longest
    .trim()
    .replace(
      /\{\{|\}\}|\{(?:\w+\[["'](\w+)["']\]|\w+\.get\(["'](\w+)["'].*?\)|(?:\w+\.)?(\w+))\}/g,
      (whole, ...names: string[]) =>
        whole === "{{" || whole === "}}" ? whole[0]! : `{{ ${names.slice(0, 3).find(Boolean)} }}`,
    );
  return `${file} is Python, which corpusmith does not run. Write it as the Jinja template ${file.replace(/\.py$/, ".jinja")}, with {{ column }} for each field:\n\n${jinja}\n`;
}

export function promptFile(baseDir: string, path: string): string {
  if (path.includes("{{"))
    throw new SettingError(["prompt"], 'this key names a file. For a text, give it as "template".');
  const file = settingFile(baseDir, path, ["prompt"]);
  if (file.endsWith(".py")) throw new SettingError(["prompt"], pythonAdvice(file));
  return file;
}

export function templateIn(file: string): string {
  const text = textOf(file);
  if (text === "") throw new SettingError(["prompt"], `${file} is empty.`);
  return text;
}
