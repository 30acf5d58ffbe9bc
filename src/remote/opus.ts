/** opus://CORPUS or opus://CORPUS@VERSION: a corpus of the OPUS collection, in Moses form. */
import { posix } from "node:path";
import { matchLanguages, parseLanguageTag } from "../text/language-tags.ts";
import { UserError } from "../util/errors.ts";
import { suggest } from "../util/suggest.ts";
import { parseOpusAddress } from "./addresses.ts";
import { jsonOf, request } from "./http.ts";
import { NoSuchCorpusError, type Service } from "./listing.ts";

interface Offer {
  corpus: string;
  version: string;
  latest: string;
  preprocessing: string;
  source: string;
  target: string;
  url: string;
}

/** How OPUS may spell a language: with its region, as in zh_CN, or without. */
function spellings(tag: string): string[] {
  const { language, region } = parseLanguageTag(tag)!;
  return [...new Set([region ? `${language}_${region}` : language, language, tag.toLowerCase()])];
}

export const opus: Service = {
  async list({ url, languages, revision, endpoint }) {
    const { corpus: name = "", version: pinned } = parseOpusAddress(url) ?? {};
    if (languages.length !== 2) throw new UserError(`${url} is a parallel corpus. Give the step two languages.`);
    const version = revision ?? pinned;
    const api = endpoint ?? process.env.OPUS_API_URL ?? "https://opus.nlpl.eu/opusapi/";
    const ask = async (query: Record<string, string>): Promise<Offer[]> => {
      const { corpora } = await jsonOf<{ corpora?: Offer[] }>(
        await request(`${api}?${new URLSearchParams({ ...query, preprocessing: "moses" })}`),
      );
      return (corpora ?? []).filter(
        (offer) =>
          offer.preprocessing === "moses" && !matchLanguages([offer.source, offer.target], languages).includes(-1),
      );
    };
    const others = new Set<string>();
    for (const [source, target] of spellings(languages[0]!).flatMap((first) =>
      spellings(languages[1]!).map((second) => [first, second].sort()),
    )) {
      // Without the corpus's name, since the API minds its case, and the other names help when it is wrong.
      const offers = await ask({ source: source!, target: target!, ...(version ? {} : { version: "latest" }) });
      const named = offers.filter(({ corpus }) => corpus.toLowerCase() === name.toLowerCase());
      const fitting = named.filter((offer) =>
        version ? offer.version.replace(/^v/, "") === version.replace(/^v/, "") : offer.latest !== "False",
      );
      const offer = fitting.find((each) => each.url.endsWith(`${each.target}.txt.zip`)) ?? fitting[0];
      if (offer) {
        return {
          files: [{ name: posix.basename(new URL(offer.url).pathname), url: offer.url }],
          isFolder: false,
          revision: offer.version,
          notes: [],
        };
      }
      if (named.length > 0)
        throw new UserError(
          `OPUS has no version ${version} of ${name}. ${suggest(
            version ?? "",
            named.map((each) => each.version),
          )}`,
        );
      for (const { corpus } of offers) others.add(corpus);
    }
    throw new NoSuchCorpusError(
      `OPUS has no corpus "${name}" for ${languages.join(" and ")}. ${suggest(name, [...others])}`.trim(),
    );
  },
};
