"""The examples in the README and in docs/, run in order in an empty folder, and the links between the pages.

Blocks marked `python` and `sh` are run. Those marked `bash` install or build, which other tests do.
"""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, assert_succeeded, examples_in, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEED_FRAMEWORKS = ("tensorflow", "pytorch")
WITH_EXAMPLES = [
    pytest.param(page, id=page.stem, marks=[pytest.mark.frameworks] * (page.stem in NEED_FRAMEWORKS))
    for page in PAGES
    if examples_in(page, "python", "sh")
]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples(page, tmp_path):
    steps = [f"import os, subprocess; os.chdir({str(tmp_path)!r})"]
    for language, code in examples_in(page, "python", "sh"):
        steps.append(code if language == "python" else f"subprocess.run(['sh', '-ec', {code!r}], check=True)")
    (tmp_path / "page.py").write_text("\n".join(steps))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert_succeeded(run_python(tmp_path / "page.py", PATH=path))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
