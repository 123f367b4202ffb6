"""Runs the code blocks of a page of the manual against a real service."""

import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

from tests.support.deployment import environment

ROOT = Path(__file__).parents[2]

# The service is already up, so commands that start or install one are checked or skipped, not run.
PRELUDE = r"""
set -euo pipefail
curl() {
  command curl --fail-with-body --silent --show-error --noproxy '*' --dump-header .headers "$@" || return
  location=$(tr -d '\r' < .headers | sed -n 's|^[Ll]ocation: /samples/||p')
  if [ -n "$location" ]; then printf %s "$location" > .id; fi
}
equipoint() {
  case $1 in serve | worker) command equipoint "$@" --help > /dev/null ;; *) command equipoint "$@" ;; esac
}
./run() { test -x "$ROOT/run" && equipoint serve "$@"; }
./test() { test -x "$ROOT/test"; }
python() {
  case ${2-} in benchmarks.*) test -f "$ROOT/${2//.//}.py" ;; *) command python "$@" ;; esac
}
git() { :; }; cd() { :; }; uv() { :; }; source() { :; }; docker() { :; }
"""


def blocks(text, language, url):
    code = "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    return re.sub(r"(localhost|127\.0\.0\.1):8000", url.removeprefix("http://"), code)


def run_shell(text, service, folder):
    """Run the `sh` blocks as one script. A bare ID stands for the sample of the latest POST."""
    script = blocks(text, "sh", service.url)
    script = re.sub(r"""(?<=/samples/)ID\b|(?<=")ID(?=")""", """'"$(cat .id)"'""", script)
    script = re.sub(r"""(?<=\s)([^\s']*/samples/)'("\$\(cat \.id\)")'""", r"\1\2", script)  # outside single quotes
    env = environment()
    env |= {"ROOT": str(ROOT), "PATH": f"{Path(sys.executable).parent}:{env['PATH']}"}
    return subprocess.run(["bash", "-c", PRELUDE + script], cwd=folder, env=env, capture_output=True, text=True)


def run_python(text, service, folder):
    """Run the `python` blocks in one namespace, and return it."""
    names = {}
    with chdir(folder):
        exec(blocks(text, "python", service.url), names)
    return names
