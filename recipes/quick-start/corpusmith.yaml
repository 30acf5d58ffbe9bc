# yaml-language-server: $schema=corpusmith.schema.json
#
# A small English-German corpus, with the usual faults planted in it, from two files to a release.
#
#   corpusmith run                        run it; a second run does nothing
#   corpusmith status                     what each step kept and rejected
#   corpusmith show filtered --rejected   look at the rejects
#   corpusmith trace phrases:7            follow one row
#
# Paths are relative to this file. Edit a setting, and only what depends on it runs again.
seed: 0
steps:
  raw:
    uses: read
    languages: [en, de] # two for pairs; one or none for documents
    sources: # read in this order, so of two equal pairs the first stays
      - { name: phrases, path: data/phrases.tsv, license: MIT }
      - { name: notices, path: { en: data/notices.en, de: data/notices.de }, license: MIT }
  merged: { uses: dedup } # exact repeats
  cleaned: { uses: normalize } # mojibake, entities, HTML remnants, spaces
  lid: { uses: language } # wrong or swapped languages
  filtered: { uses: filter } # empty sides, copies, markup, lengths, numbers
  grouped: { uses: near-dedup } # near repeats, and the groups that must stay together
  final: { uses: split, dev: 4, test: 4 } # counts, or fractions below 1
  release: { uses: export, format: [jsonl, moses], to: release }
