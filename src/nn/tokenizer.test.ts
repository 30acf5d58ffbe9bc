import { expect, test } from "vitest";
import { workspace } from "../../test/support.ts";
import { writeTinyModel } from "../../test/tiny-models.ts";
import { Tokenizer } from "./tokenizer.ts";

async function open(template) {
  const space = workspace();
  writeTinyModel(space.dir);
  if (template) space.write("chat_template.jinja", template);
  return Tokenizer.open(space.dir);
}

const chat = (...contents) => contents.map((content, turn) => ({ role: turn % 2 ? "assistant" : "user", content }));

/** The marked tokens, and the tokens before each run of them, as text. A byte's id is its value plus 3. */
async function replies(tokenizer, messages, maxTokens) {
  const { ids, isReply } = await tokenizer.encodeChat(messages, maxTokens);
  const marked = ids.flatMap((id, at) => (isReply[at] ? [...(isReply[at - 1] ? [] : [ids[at - 1] - 3]), id - 3] : []));
  return Buffer.from(marked).toString();
}

test("only what the assistant says is marked, even where the same text stands elsewhere", async () => {
  const tokenizer = await open();
  expect(await replies(tokenizer, chat("🍮🍮 yes", "yes 🍮", "e", "e"))).toBe("\nyes 🍮\ne");
  expect(await replies(tokenizer, chat("q", "answer"), 24)).toBe("\nans");
  expect((await tokenizer.encodeChat(chat("q", "a"))).ids.filter((id) => id === 2)).toEqual([2]);
});

test("a template may trim a reply, but not rewrite or drop it", async () => {
  const looping = (content) => open(`{% for m in messages %}{{ m.role }}:{{ ${content} }}\n\n{% endfor %}`);
  expect(await replies(await looping("m.content | trim"), chat("q", " yes \n"))).toBe(":yes");
  for (const content of ["m.content | upper", "'yes'"])
    await expect((await looping(content)).encodeChat(chat("q", "yes"))).rejects.toThrow("changes the assistant's text");
});

test("a long text is cut to the tokens that it would start with", async () => {
  const tokenizer = await open();
  const text = "🍮 and more ".repeat(5000);
  const whole = await tokenizer.encode(text);
  expect(whole.isTruncated).toBe(false);
  expect(await tokenizer.encode(text, 50)).toEqual({ ids: whole.ids.slice(0, 50), isTruncated: true });
});
