import { readFileSync } from "node:fs";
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

test("a tokenizer that calls itself GPT-2's splits text as it does in transformers 5", async () => {
  const space = workspace();
  const file = JSON.parse(readFileSync(`${writeTinyModel(space.dir)}/tokenizer.json`, "utf8"));
  const digits = { type: "Digits", individual_digits: true };
  file.pre_tokenizer = { type: "Sequence", pretokenizers: [digits, file.pre_tokenizer] };
  file.model = { ...file.model, vocab: { ...file.model.vocab, ĊĊ: 259 }, merges: [["Ċ", "Ċ"]] };
  space.write("tokenizer.json", JSON.stringify(file));
  const ids = async () => (await (await Tokenizer.open(space.dir)).encode("\n\n1")).ids;
  expect(await ids()).toEqual([2, 259, 52]);
  space.write("tokenizer_config.json", JSON.stringify({ tokenizer_class: "GPT2Tokenizer" }));
  expect(await ids()).toEqual([2, 13, 13, 52]);
});

test("a long text is cut to the tokens that it would start with", async () => {
  const tokenizer = await open();
  const text = "🍮 and more ".repeat(5000);
  const whole = await tokenizer.encode(text);
  expect(whole.isTruncated).toBe(false);
  expect(await tokenizer.encode(text, 50)).toEqual({ ids: whole.ids.slice(0, 50), isTruncated: true });
});

test("of a very long chat or pair, only the start is encoded and searched", async () => {
  const tokenizer = await open();
  const long = "word ".repeat(2e6);
  const { maxRSS } = process.resourceUsage();
  expect(await replies(tokenizer, chat("q", long, ...Array(2000).fill("more")), 24)).toBe("\nwor");
  expect(await tokenizer.encodePair("ab", long, 20)).toEqual(await tokenizer.encodePair("ab", long.slice(0, 99), 20));
  expect(process.resourceUsage().maxRSS - maxRSS).toBeLessThan(1e6);
});

test("tokens that only tokenizer_config.json lists are used, if the model has them", async () => {
  const space = workspace();
  writeTinyModel(space.dir);
  const added_tokens_decoder = { 2: { content: "<s>" }, 259: { content: "<think>" }, 260: { content: "[PAD]" } };
  space.write("tokenizer_config.json", JSON.stringify({ added_tokens_decoder, pad_token: { content: "[PAD]" } }));
  const tokenizer = await Tokenizer.open(space.dir);
  expect([(await tokenizer.encode("<think>")).ids, tokenizer.paddingId]).toEqual([[2, 259], 260]);
  const refusal = "gives token 260, but the model's vocabulary has only 260";
  await expect(tokenizer.encode("[PAD]")).rejects.toThrow(refusal);
  await expect(tokenizer.encodePair("a", "[PAD]", 20)).rejects.toThrow(refusal);
  await expect(tokenizer.encodeChat(chat("a", "[PAD]"))).rejects.toThrow(refusal);
});
