/** Corpora that are known by name: their licence, and repairs for faults of their own serialization. Nothing more. */
import { parseHubAddress, parseOpusAddress } from "../../remote/addresses.ts";

export interface KnownCorpus {
  name: string;
  license: string;
  /** Its repositories on the Hugging Face Hub. */
  hub?: RegExp;
  repair?(text: string): string;
  /** What to add when OPUS does not offer it. */
  elsewhere?: string;
}

/** Closing tags with a JSON-escaped slash, left at the end of a segment. */
const withoutEscapedClosers = (text: string): string =>
  text.includes("<\\/") ? text.replace(/(?: ?<\\\/\w+>){1,20}\s*$/, "") : text;

const KNOWN_CORPORA: KnownCorpus[] = [
  { name: "ParaCrawl", license: "CC0-1.0", hub: /^Helsinki-NLP\/opus_paracrawl$/i, repair: withoutEscapedClosers },
  { name: "MultiParaCrawl", license: "CC0-1.0", repair: withoutEscapedClosers },
  {
    name: "MT560",
    license: "CC-BY-4.0",
    hub: /^michsethowusu\/.*_mt560$/i,
    elsewhere:
      "It is on the Hugging Face Hub by language pair, such as hf://datasets/michsethowusu/english-somali_sentence-pairs_mt560.",
  },
  { name: "bible-uedin", license: "CC0-1.0" },
  { name: "tico-19", license: "CC0-1.0" },
  {
    name: "MADLAD-400",
    license: "ODC-BY",
    hub: /^allenai\/MADLAD-400$/i,
    repair: (text) => text.replaceAll("\\n", "\n"),
  },
  { name: "mC4", license: "ODC-BY", hub: /^allenai\/c4$/i },
  { name: "HPLT", license: "CC0-1.0", hub: /^HPLT\/HPLT2\.0_cleaned$/i },
];

function named(name: string | undefined): KnownCorpus | undefined {
  return KNOWN_CORPORA.find((corpus) => corpus.name.toLowerCase() === name?.toLowerCase());
}

/** Recognizes a corpus by the source's `name`, its address, or the name that OPUS gives its files. */
export function knownCorpus(sourceName: string | undefined, path: string, fileName = ""): KnownCorpus | undefined {
  const repository = parseHubAddress(path)?.repository ?? "";
  return (
    KNOWN_CORPORA.find(({ hub }) => hub?.test(repository)) ??
    named(parseOpusAddress(path)?.corpus) ??
    named(/([^/]+)\.\w+-\w+\.\w+$/.exec(fileName)?.[1]) ??
    named(sourceName)
  );
}
