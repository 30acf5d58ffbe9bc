#!/usr/bin/env bash
# Installs the package as a user would, outside the checkout, and runs the quick start and a model step.
# Usage: check-install.sh tarball|git
set -euo pipefail
repository="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$repository"
npx esbuild test/tiny-models.ts --bundle --platform=node --log-level=error --outfile="$scratch/tiny.cjs"

if [ "$1" = tarball ]; then
  package="$scratch/$(npm pack --silent --pack-destination "$scratch" | tail -1)"
  if tar -tzf "$package" | grep -E '^package/(src|test|bench)/|/(outputs|release)[^/]*/[^/]*\.(jsonl?|parquet)$'; then
    echo "The package holds files that it does not need." >&2
    exit 1
  fi
else
  # The working tree, whether or not it is committed.
  mkdir "$scratch/source"
  git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$scratch/source"
  git -C "$scratch/source" init -q
  git -C "$scratch/source" add -A
  git -C "$scratch/source" -c user.name=check -c user.email=check@localhost commit -qm check
  package="git+file://$scratch/source"
fi

mkdir "$scratch/user" && cd "$scratch/user"
echo '{ "private": true }' >package.json
npm install --no-audit --no-fund "$package"
PATH="$PWD/node_modules/.bin:$PATH"
corpusmith init quick-start demo >/dev/null && cd demo
node -e 'require(process.argv[1]).writeTinyModel("model")' "$scratch/tiny.cjs"
echo "  likely: { uses: score, from: final, model: model }" >>corpusmith.yaml
corpusmith run
corpusmith verify
corpusmith report
corpusmith sql "SELECT count(score_likely) > 0 FROM likely" | grep -q true
node --input-type=module -e 'import { loadPipeline } from "corpusmith"; loadPipeline();'
echo "Installed from $1 on Node $(node --version)."
