import { expect, test } from "vitest";
import { numericAnswer } from "./answers.ts";
import { pythonPattern } from "./python-pattern.ts";
import { Template, variableFor } from "./template.ts";

// Each result is what Python's re.search(pattern, text, re.DOTALL).group(0) gives.
test.each([
  ["<a>(.*?)</a>", "x<a>1\n2</a><a>3</a>", "<a>1\n2</a>"],
  ["(?P<q>['\\\"]).*?(?P=q)", "say 'it\"s' now", "'it\"s'"],
  ["(?i)answer\\:\\s*\\w+", "ANSWER:\u00a0crème!", "ANSWER:\u00a0crème"],
  ["\\d+$", "1 ٢٣\n", "٢٣"],
  ["\\d\\Z", "1\n", undefined],
  ["(?m)^b$", "a\rb\nb\n", "b"],
  ["{.*}", 'x {"a": {}} y', '{"a": {}}'],
  ["a{,2}]", "aaa]", "aa]"],
  ["[]\\-\\W]+", "a]-é!", "]-"],
  ["[^\\W\\d]+", "12naïve_3", "naïve_"],
  ["[\\s\\S]+?\\bé\\b", "aé é", "aé é"],
  ["(?x) a \\ b # comment\n c", "a bc", "a bc"],
])("the pattern %s", (pattern, text, found) => {
  expect(pythonPattern(pattern).exec(text)?.[0]).toBe(found);
});

test.each([
  ["It costs $1,250.50.", "1250.5"],
  ["3 + 4 = 7\n#### 7,000\nThat took 2 steps.", "7000"],
  ["The answer is 9 * 2 = 18 dollars. I used 3 steps.", "18"],
  ["So $\\boxed{-\\frac{3}{4}}$, in 2 steps", "-0.75"],
  ["#### Step 1\nAdd.\n#### Step 2\nThat makes 18.", "18"],
  ["$\\boxed{18}$, since 9 + 9 = 2 * 9", "18"],
  ["\\boxed{12\\,000}", "12000"],
  ["1 1/2", "1.5"],
  ["pages 3-5", "5"],
  ["a loss of -$40", "-40"],
  ["3,5", "3.5"],
  ["12345678901234567891", "12345678901234567891"],
  ["1.5e3", "1500"],
  ["none", undefined],
])("the number in %j", (text, number) => {
  expect(numericAnswer(text)).toBe(number);
});

test("a template knows the columns that it needs", () => {
  const template = new Template(
    "{% set n = count + 1 %}{% for o in options %}{{ loop.index }}.{{ o.text | upper }}{% endfor %}{{ n }}{% if hint %}{{ hint }}{% endif %}{{ tone | default('plain') }}",
  );
  const needed = [...template.variables].filter(([, use]) => use !== "optional");
  expect(Object.fromEntries(needed)).toEqual({ count: "needed", options: "needed", hint: "nullable" });
  expect(template.render({ count: 1, options: [{ text: "{{ n }}" }], hint: null, tone: null })).toBe("1.{{ N }}2plain");
  expect(() => template.render({ count: null, options: [], hint: null })).toThrow('"count" has no value');
});

test("a template reaches a column of any name", () => {
  const name = 'Ma "réponse" \\';
  const template = new Template(`{{ ${variableFor(name)} }} {{ column("a-b") | upper }} {{ column("range") }}`);
  expect([...template.variables.keys()]).toEqual([name, "a-b", "range"]);
  expect(template.render({ [name]: "x", "a-b": "y", range: 3 })).toBe("x Y 3");
});

test("a list of structs is joined only by a field", () => {
  const row = { options: [{ text: "a" }, { text: "b" }] };
  expect(() => new Template("{{ options | join(', ') }}").render(row)).toThrow("structs cannot be joined");
  expect(new Template('{{ options | map(attribute="text") | join }}').render(row)).toBe("ab");
});
