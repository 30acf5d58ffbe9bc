/** Repairs UTF-8 that was read as Windows-1252 or Latin-1: "cafÃ©" becomes "café". */
import { isUtf8 } from "node:buffer";

/** What bytes 0x80 to 0x9f look like in Windows-1252. The five that it leaves out stay control characters. */
const WINDOWS_1252 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
const TAIL = `[\\x80-\\xbf${WINDOWS_1252}]`;
const SEQUENCE = `(?:[Â-ß]${TAIL}|[à-ï]${TAIL}{2}|[ð-ô]${TAIL}{3})`;
const RUNS = new RegExp(`${SEQUENCE}+`, "g");

/** Marks that follow a word in healthy text: groß“, IRMÃ”, café\u00a0». */
const AFTER_WORD = "[\\xa0«»‹›‘’“”…–—®™]";
/** Sequences that healthy text does not hold. Without one, nothing is touched. */
const TELL_TALE = new RegExp(
  [
    `(?<!\\p{Lu})[ÂÃ]${TAIL}`,
    `[Â-Å](?!${AFTER_WORD})${TAIL}`,
    `\\p{Ll}[Â-Û]${TAIL}`,
    `[ÂÃ]${TAIL}\\p{L}`,
    `â[€‚„\\x80\\x82\\x84]${TAIL}`,
    `á[º»]${TAIL}`,
    `[ð-ô]${TAIL}{3}`,
    "ï»¿",
    `${SEQUENCE}{2}`,
  ].join("|"),
  "u",
);
const ANY_SEQUENCE = new RegExp(SEQUENCE);

function decodeRun(run: string): string {
  const bytes = Buffer.from(
    [...run].map((character) =>
      character > "\xff" ? 0x80 + WINDOWS_1252.indexOf(character) : character.charCodeAt(0),
    ),
  );
  return isUtf8(bytes) ? bytes.toString() : run;
}

export function repairMojibake(text: string): string {
  let repaired = text;
  // Text can have been through the mistake more than once.
  for (let pass = 0; pass < 3 && ANY_SEQUENCE.test(repaired) && TELL_TALE.test(repaired); pass++) {
    repaired = repaired.replace(RUNS, decodeRun);
  }
  return repaired;
}
