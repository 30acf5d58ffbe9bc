# yaml-language-server: $schema=corpusmith.schema.json
#
# A parallel corpus, from several sources to a release for machine translation. See docs/parallel.md.
# It runs as it is, on a small sample. Put in your own languages and sources.
seed: 0
steps:
  raw:
    uses: read
    languages: [en, fr]
    sources: # the most trusted first: of two equal pairs, the first stays
      - { name: sample, path: data/sample.tmx, license: MIT }
      # With languages: [en, so], for example:
      # - { name: mine, path: { en: corpus.en, so: corpus.so }, license: CC-BY-4.0 }
      # - { name: mt560, path: "hf://datasets/michsethowusu/english-somali_sentence-pairs_mt560" }
      # - { name: paracrawl, path: "opus://ParaCrawl@v9" }
  merged: { uses: dedup }
  cleaned: { uses: normalize }
  lid: { uses: language }
  filtered: { uses: filter } # after a review: keep: keep.txt, drop: drop.txt
  aligned: { uses: align } # to mend shifted rows, move it above filter, with shifted: repair
  licensed: { uses: select, exclude_licenses: [unknown] }
  grouped: { uses: near-dedup }
  final: # for a real corpus, try dev: { size: 1000, datasets: [mine] }
    uses: split
    dev: 0.1
    test: 0.1
  release: { uses: export, format: [jsonl, moses], to: release }
