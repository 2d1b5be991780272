#!/bin/sh
# Usage: under_wine.sh PREFIX COMMAND...
# Runs the command beside one Wine server, as each start of its services takes seconds.
# With no debugger, a crash ends the program and opens no window.
set -eu
export WINEPREFIX="$1" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=' LC_ALL=C.UTF-8
shift
mkdir -p "$WINEPREFIX"
wineserver --persistent
trap 'wineserver --kill; wineserver --wait' EXIT
wineboot >/dev/null 2>&1
"$@"
