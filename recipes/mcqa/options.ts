import type { MapFunction } from "corpusmith";

const LETTERS = "ABCD";

/** Puts the correct option at the letter that was drawn for it. */
const letterOptions: MapFunction = (row, { reject }) => {
  const options = (row.wrong as string[]).toSpliced(LETTERS.indexOf(row.answer as string), 0, row.correct as string);
  if (new Set(options.map((option) => option.trim().toLowerCase())).size < options.length)
    return reject("repeated_option");
  return { options: options.map((option, index) => `${LETTERS[index]}. ${option}`).join("\n") };
};
export default letterOptions;
