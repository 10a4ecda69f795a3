import re
import shlex
import shutil
from pathlib import Path

ROOT = Path(__file__).parent.parent
WALK = (ROOT / "docs" / "own-graph.md").read_text(encoding="utf-8")


def blocks(language):
    return "".join(re.findall(f"```{language}\n(.*?)```", WALK, re.DOTALL))


def test_the_walk_through_runs_and_finds_the_missing_facts(stranse, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    printed = ""
    for line in blocks("sh").splitlines():
        done = stranse(*shlex.split(line)[1:])
        assert done.status == 0, f"{line}: {done.err}"
        printed += done.out
    for found in (
        "The model beats",
        "1\tLyon\tspeaks\tFrench",
        "1\tRecife\tspeaks\tPortuguese",
        "1\tOsaka\tpays with\tyen",
        "1\tRennes\tspeaks\tFrench",
        "Lyon speaks French (predicted",
        "2 facts added, 0 withdrawn, 1 rejected",
    ):
        assert found in printed
    assert (tmp_path / "runs" / "mine" / "report.html").is_file()

    names = {}
    exec(blocks("python"), names)
    assert len(blocks("python").splitlines()) <= 6
    assert [len(names["answers"]), names["answers"][0]["tail"]] == [10, "French"]


def test_links_between_pages_hold():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^):#]+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
