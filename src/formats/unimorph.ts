/** A UniMorph table: on each line a lemma, one of its forms and that form's features, with tabs between them. */
import { UserError } from "../util/errors.ts";
import type { ByteSource } from "./encoding.ts";
import { lineBatches } from "./lines.ts";

export interface Inflection {
  lemma: string;
  form: string;
  /** Such as `V;IND;PRS;3;SG`. */
  features: string;
}

const FEATURES = /^[A-Z.]+(;[A-Z\d.]+)+$/;

export async function* readUniMorph(file: ByteSource): AsyncGenerator<Inflection[]> {
  let number = 0;
  for await (const lines of lineBatches(file)) {
    yield lines.flatMap((line) => {
      number++;
      if (line.trim() === "") return [];
      const fault = (why: string): UserError => new UserError(`line ${number} of ${file.name} ${why}`);
      if (!line.isWellFormed()) throw fault("is not UTF-8. Save the file as UTF-8.");
      // A spreadsheet puts quotes around a cell with a semicolon.
      const [lemma, form, features] = line.split("\t").map((cell) => cell.trim().replace(/^"(.*)"$/, "$1"));
      if (features === undefined) throw fault("is not a lemma, a form and features with tabs between them.");
      if (!FEATURES.test(features) && (FEATURES.test(lemma!) || FEATURES.test(form!)))
        throw fault("has its columns in another order than lemma, form, features.");
      return lemma && form && features ? { lemma: lemma.normalize(), form: form.normalize(), features } : [];
    });
  }
}
