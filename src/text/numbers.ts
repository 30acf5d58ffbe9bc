/** Compares the numbers of a sentence and its translation, across digits, separators and units of counting. */

import { DIGIT, describe, foldedOf, kindOf, traits } from "./characters.ts";
import { mix, type Words } from "./words.ts";

/** Digits joined by separators, or by a space before a group of three. */
const NUMBER = /\d+(?:[.,:'’٫٬，]\d+|[ \u00a0\u202f\u2009]\d{3}(?!\d))*/g;

/** Where these stand, the same amount is written with other zeros: 1.5 million is 150万, or 15 lakh. */
const SCALE_WORD =
  /[万萬億亿兆千百만억조]|ล้าน|แสน|หมื่น|พัน|लाख|करोड़|illi[oa]|ill[oó]n|ilj[oa]|ilh[õã]|thousand|lakh|crore|\d ?(?:bn|m|k)\b/i;

/** Translators turn these into metric units, so the numbers differ by one of the factors, give or take rounding. */
const CONVERSIONS: [unit: RegExp, factors: number[]][] = [
  [/\binch/i, [2.54, 25.4]],
  [/\b(?:miles?|mph)\b/i, [1.609, 0.447]],
  [/\b(?:feet|foot|ft)\b/i, [0.3048, 30.48]],
  [/\byards?\b/i, [0.9144]],
  [/\b(?:pounds?|lbs?)\b/i, [0.4536]],
  [/\bacres?\b/i, [0.4047]],
  [/\bgallons?\b/i, [3.785, 4.546]],
];

function amountOf(groups: string[]): number {
  return Number(groups.length === 2 && groups[1]!.length < 3 ? groups.join(".") : groups.join(""));
}

function isConversion(a: number, b: number, factors: number[]): boolean {
  const fits = (from: number, to: number, factor: number): boolean =>
    Math.abs(from * factor - to) <= Math.max(0.6, 0.07 * to);
  return factors.some((factor) => fits(a, b, factor) || fits(b, a, factor));
}

const BUDDHIST_ERA = 543;

function withAsciiDigits(text: string): string {
  return text.replace(/[\u0660-\u1c59\uff10-\uff19]/g, (character) => {
    const code = character.charCodeAt(0);
    const packed = traits[code] || describe(code);
    return kindOf(packed) === DIGIT ? String.fromCharCode(foldedOf(packed)) : character;
  });
}

/** Each number as its groups of digits: "1,250.5" is ["1", "250", "5"]. */
function numbersIn(text: string): string[][] {
  return (withAsciiDigits(text).match(NUMBER) ?? []).map((number) => number.split(/\D/));
}

function withoutLeadingZeros(digits: string): string {
  return digits.replace(/^0+(?=\d)/, "");
}

function significant(digits: string): string {
  return digits.replace(/^0+|(?<!0)0+$/g, "");
}

/** Removes from both lists the items that `match` pairs up. */
function cancel<T>(first: T[], second: T[], match: (a: T, b: T) => boolean): void {
  for (let index = first.length - 1; index >= 0; index--) {
    const partner = second.findIndex((other) => match(first[index]!, other));
    if (partner < 0) continue;
    first.splice(index, 1);
    second.splice(partner, 1);
  }
}

export interface NumberComparison {
  shared: number;
  onlyFirst: number;
  onlySecond: number;
}

/** A quick test that settles most pairs: every digit of both texts is in a number, and they have the same ones, in order. */
export function haveSameNumbers(first: Words, second: Words): boolean {
  const summary = (words: Words): number => {
    const { text } = words;
    let [hashes, digits] = [0, 0];
    for (let index = 0; index < words.count; index++) {
      if (!words.isNumber(index)) continue;
      hashes = mix(hashes ^ words.hashes[index]!);
      for (let at = words.starts[index]!; text.charCodeAt(at) >= 48 && text.charCodeAt(at) <= 57; at++) digits++;
    }
    return digits === words.digits ? hashes : Number.NaN;
  };
  return summary(first) === summary(second);
}

/** Enough for any sentence, and a bound on the work for a table pasted into one. */
const MAX_NUMBERS = 100;

export function compareNumbers(firstText: string, secondText: string): NumberComparison {
  const [first, second] = [numbersIn(firstText).slice(0, MAX_NUMBERS), numbersIn(secondText).slice(0, MAX_NUMBERS)];
  const total = first.length;
  cancel(first, second, (a, b) => withoutLeadingZeros(a.join("")) === withoutLeadingZeros(b.join("")));
  if (first.length === 0 || second.length === 0) {
    return { shared: total - first.length, onlyFirst: first.length, onlySecond: second.length };
  }

  const both = `${firstText} ${secondText}`;
  const isScaled = SCALE_WORD.test(both);
  const hasClockTime = /\d:\d\d|\d ?(?:[ap]\.?m\b|h\b|h\d|uhr|uur|heures|時|点|時)|o'clock/i.test(both);
  cancel(first, second, (a, b) => {
    const [x, y] = [a.join(""), b.join("")];
    const isRescaled = significant(x) === significant(y) && (isScaled || Math.abs(x.length - y.length) >= 3);
    return isRescaled || (x.length === 4 && Math.abs(Number(x) - Number(y)) === BUDDHIST_ERA);
  });
  const factors = CONVERSIONS.flatMap(([unit, own]) => (unit.test(both) ? own : []));
  cancel(first, second, (a, b) => isConversion(amountOf(a), amountOf(b), factors));
  // What is left may be grouped differently: 3:30 and 15 h 30, or 1.5.2020 and 2020年5月1日.
  const groupsOf = (numbers: string[][]): string[] =>
    numbers
      .flat()
      .map(withoutLeadingZeros)
      .filter((group) => group !== "0" || !hasClockTime);
  const [firstGroups, secondGroups] = [groupsOf(first), groupsOf(second)];
  cancel(firstGroups, secondGroups, (a, b) => a === b);
  cancel(firstGroups, secondGroups, (a, b) => {
    const [short, long] = a.length <= b.length ? [a, b] : [b, a];
    if (hasClockTime && Math.abs(Number(a) - Number(b)) === 12 && Number(long) <= 24) return true;
    // A year without its century.
    return short.length === 2 && /^(19|20)\d\d$/.test(long) && long.endsWith(short);
  });
  const onlyFirst = Math.min(first.length, firstGroups.length);
  return { shared: total - onlyFirst, onlyFirst, onlySecond: Math.min(second.length, secondGroups.length) };
}
