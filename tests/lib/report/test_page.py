"""The report's page, read as a parser reads it."""

import json
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from reports import START, epoch, job, large_job, log, search, world

BUILD = Path(__file__).resolve().parents[3] / "build"
HOSTILE = "</title></style><script>alert(1)</script>\"' onload=x &amp; <img src=//a.test> %s%n ü"


class Element:
    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    def __iter__(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child

    @property
    def text(self):
        pieces = (child if isinstance(child, str) else child.text for child in self.children)
        return " ".join(" ".join(pieces).split())

    def find(self, name):
        """By tag, id or class."""
        return [
            each
            for each in self
            if name in (each.tag, each.attributes.get("id"))
            or name in each.attributes.get("class", "").split()
        ]

    def one(self, name):
        (found,) = self.find(name)
        return found

    def style(self, name):
        return float(re.search(rf"{name}:([\d.]+)", self.attributes["style"])[1])


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element(None, [])]

    def handle_starttag(self, tag, attrs):
        element = Element(tag, attrs)
        self.open[-1].children.append(element)
        if tag not in ("meta", "br"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def render(report):
    text = json.dumps(report, ensure_ascii=False).encode(errors="surrogateescape")
    command = [BUILD / "tests/lib/render_page"]
    source = subprocess.run(command, input=text, stdout=subprocess.PIPE, check=True).stdout.decode()
    parser = Parser()
    parser.feed(source)
    (page,) = parser.open
    page.source = source
    return page


def rows(element):
    return [row.text for row in element.find("tr")]


def blocks(page):
    """Each as (name, first lane, lanes, left, width)."""
    lane = page.one("timeline").style("--lane")
    return sorted(
        (
            re.split("[,:]", block.attributes["title"])[0],
            round(block.style("top") / lane),
            round(block.style("height") / lane),
            block.style("left"),
            block.style("width"),
        )
        for block in page.find("block")
    )


def plain_job(**fields):
    epochs = [epoch(1, 0.5, "world 0", 4), epoch(2, 0.75, "world 0", 4)]
    return job([world("world 0", range(4), 0, 100)], epochs, **fields)


def with_leaves(value, change):
    if isinstance(value, dict):
        return {key: with_leaves(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [with_leaves(each, change) for each in value]
    return change(value)


SHAPES = {
    "job": plain_job(devices=[{"uuid": "GPU-1", "name": "H100", "utilisation": 0.9}]),
    "search": search(8),
    "one epoch": job([world("a", [0], 0, 9)], [epoch(0, 0.5, "a")], cluster="c", submit_dir="/w"),
    "log": log([None, 0.8, 0.9]),
    "no progress": job([world("world 0", range(2), 0, 100, None)]),
    "empty": {},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_names_stay_text_and_nothing_is_loaded(shape):
    def renamed(name):
        return with_leaves(SHAPES[shape], lambda leaf: name if isinstance(leaf, str) else leaf)

    page, tame = render(renamed(HOSTILE)), render(renamed("tame"))
    assert [(each.tag, list(each.attributes)) for each in page] == [
        (each.tag, list(each.attributes)) for each in tame
    ]
    assert page.one("h1").text == (HOSTILE if SHAPES[shape] else "untitled")
    assert all(block.attributes["title"].startswith(HOSTILE) for block in page.find("block"))
    assert not re.search(r"<script|<link|<img|src=|href=|url\(|@import|://", tame.source)
    assert "default-src 'none'" in tame.source


def test_long_names_are_cut_between_letters_and_bad_bytes_replaced():
    name = "a" + "号" * 300
    page = render(job([world(name, [0], 0, 9)], title="x\x1b\udcff" + name))
    assert page.one("h1").text == "x??" + name
    assert page.one("block").one("bdi").text == name[:40] + "…"


@pytest.mark.parametrize("odd", [None, 0, -1, 1e308, 1e-308, "text", [], {}])
def test_odd_figures_give_a_sound_page(odd):
    for report in SHAPES.values():
        page = render(with_leaves(report, lambda leaf: leaf if isinstance(leaf, str) else odd))
        assert not re.search(r"\b(nan|inf|null)\b", page.source)


def test_the_diagnosis_comes_first_with_evidence_and_options():
    options = ["--dp-workers=5", "--mem=40G"]
    page = render(plain_job(suggested_options=options, warnings=["Memory ran low."]))
    top = page.find("section")[0]
    assert top.one("h2").text == "Too few workers"
    assert top.one("dial").text == "63%"
    assert top.one("evidence").text == "Workers were on a CPU for 97% of the time."
    assert top.one("code").text == "--dp-workers=5 --mem=40G"
    assert page.one("warnings").text == "Memory ran low."


def test_the_ledger_and_the_resources_have_the_reports_figures():
    page = render(plain_job())
    whole, steady = page.find("account")
    assert rows(whole) == [
        "compute 304 GPU-s 74%",
        "waiting for data not measured",
        "collectives not measured",
        "validation not measured",
        "saving not measured",
        "start-up and resizing 20 GPU-s 5%",
        "idle 10 GPU-s 2%",
        "not measured 76 GPU-s 19%",
        "total 410 GPU-s",
    ]
    assert [part.style("flex") for part in steady.one("bar").find("i")] == [62.5, 30, 7.5]
    assert [each.text for each in page.find("dl")] == [
        "planned 14 granted 16 used 9.5",
        "planned 2 observed 2 suggested 5",
        "granted 32 GiB peak 10 GiB",
    ]
    assert page.one("stacks").text == "50% 1 75% 2"
    assert rows(page.one("ranks"))[4].startswith("world 0 3 node1 3 80% 5 s 3 50 s 0.25 s 3 MiB")


def test_what_was_not_measured_is_never_zero():
    page = render(SHAPES["no progress"])
    assert page.one("dial").text == "not measured"
    assert "compute not measured" in rows(page.find("account")[0])
    assert "Not measured" in page.one("epochs").text
    assert "Not measured: duty, first batch" in page.one("ranks").text
    assert not re.search(r"\b0(%| GPU-)", page.one("main").text)


def test_a_log_has_no_sections_about_a_job():
    page = render(SHAPES["log"])
    sections = [each.attributes["id"] for each in page.find("section")]
    assert sections == ["diagnosis", "ledger", "epochs"]
    assert rows(page.one("epochs"))[1:3] == ["1 1 10 s not measured", "2 1 10 s 80%"]


def test_the_timeline_has_a_lane_for_each_gpu_used_or_not():
    worlds = [
        world("a", [36, 37], 0, 50),
        world("b", [4], 10, 40),
        world("c", [4, 36, 37], 50, 100),
    ]
    page = render(job(worlds, gpus=5))
    assert blocks(page) == [("a", 1, 2, 0, 50), ("b", 0, 1, 10, 30), ("c", 0, 3, 50, 50)]
    assert page.one("lanes").text == "node2 GPU 0 node10 GPU 0 GPU 1 2 unused"
    assert page.find("block")[0].one("i").style("width") == 10


@pytest.mark.parametrize("gpu", [None, 0])
def test_ranks_that_overlap_get_lanes_of_their_own(gpu):
    worlds = [world("a", [gpu] * 2, 0, 40), world("b", [gpu], 20, 100), world("c", [gpu], 40, 90)]
    assert blocks(render(job(worlds))) == [
        ("a", 0, 2, 0, 40),
        ("b", 2, 1, 20, 80),
        ("c", 0, 1, 40, 50),
    ]


def test_a_running_rank_reaches_to_the_reports_end():
    running = {**world("a", [0], 20, 30), "end": None}
    running["ranks"][0]["end"] = None
    page = render({**job([]), "worlds": [running], "end": START + 100, "state": "running"})
    assert blocks(page) == [("a", 0, 1, 20, 80)]
    assert page.one("state").text == "still running"


def test_one_slow_rank_and_one_slow_epoch_show_among_thousands():
    report = large_job(2560, 1000)
    report["worlds"][0]["ranks"][1234]["duty"] = 0.99
    report["epochs"][777]["duty"] = 0.11
    page = render(report)
    assert len(page.source) < 300_000
    assert any(row.startswith("world 0 1234 node309 2 99%") for row in rows(page.one("ranks")))
    assert " 89.0 " in page.one("path").attributes["d"]


def test_the_last_of_many_candidates_keep_their_colours():
    report = search(200, gpus=16, rung_count=6)
    page = render(report)
    assert len(page.source) < 400_000
    assert len(page.find("path")) == 200
    keys = page.find("keys")[0].text.split()
    assert {each["series"] for each in report["worlds"] if each["rung"] == 6} <= set(keys)
    assert "192" in keys
