import { h } from "preact";
import { renderToString } from "preact-render-to-string";
import { expect, test } from "vitest";
import { RowCard } from "./row-card.tsx";

test("columns that only look like a group or a chat hide nothing", () => {
  const row = { text: "the text", texts: ["a caption"], links: [{ from: "here", to: "there" }] };
  const html = renderToString(h(RowCard, { row }));
  for (const shown of ["the text", "a caption", "there"]) expect(html).toContain(shown);
});
