#!/bin/bash
# shellcheck disable=SC2034 # The trials use these variables.
# Sourced by the trials of pages. It installs Chromium and Playwright, and moves to an empty folder.
set -euo pipefail
ringsim=$(realpath "${RINGSIM:-target/release/ringsim}")
command -v chromium >/dev/null || { apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core; }
venv=$PWD/target/playwright
[ -x "$venv/bin/playwright" ] || { python3 -m venv "$venv" && "$venv/bin/pip" install -q playwright; }
export PYTHONPATH=$PWD/.ci PYTHONDONTWRITEBYTECODE=1 SHOTS=$PWD/target/screenshots
mkdir -p "$SHOTS"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

markup='<script>alert(1)</script><img src=x onerror=alert(2)>'
