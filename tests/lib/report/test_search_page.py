"""The charts of a search's results."""

import re

import pytest
from test_page import HOSTILE, render, with_leaves


def results(rows, targets=(1, 2, 4), mode="min", scale=None):
    """Each row is (its value of the one parameter, its curve), and the best comes first."""
    standings = [
        {
            "name": f"c{i}",
            "label": f"c{i}",
            "status": "eliminated" if curve else "failed",
            "parameters": {"p": value},
            "curve": curve,
        }
        for i, (value, curve) in enumerate(rows)
    ]
    search = {
        "winner": "c0",
        "objective": {"metric": "loss", "mode": mode},
        "unit": "epoch",
        "standings": standings,
        "rungs": [{"target": target} for target in targets],
        "parameters": [{"name": "p", "scale": scale}],
    }
    return {"search": search}


def first_chart(report):
    return render(report).one("parameters").find("chart")[0]


def places(chart, side):
    return [dot.style(side) for dot in reversed(chart.find("dot"))]


def test_a_curve_goes_through_the_rungs_that_its_candidate_reached():
    curves = render(results([(1, [3, 2, 1]), (2, [2.5, 2.5])])).one("curves")
    paths = {path.text: path.attributes["d"] for path in curves.find("path")}
    assert paths == {"c0": "M 16.7 9.0 50.0 50.0 83.3 91.0", "c1": "M 16.7 29.5 50.0 29.5"}
    assert curves.one("axis").text == "1 2 4"


@pytest.mark.parametrize(
    ("values", "scale", "middle"),
    [
        ([1e-4, 1e-3, 1e-2], "log", 50),
        ([0, 1, 4], "linear", 29.5),
        ([1, 2, 4096, *(2**i for i in range(2, 12))], None, 15.8),
        ([1, 2, 11, *range(3, 11)], None, 17.2),
    ],
)
def test_a_scale_is_logarithmic_where_the_parameter_is(values, scale, middle):
    chart = first_chart(results([(value, [1]) for value in values], scale=scale))
    assert places(chart, "left")[:3] == [9, middle, 91]
    assert len(chart.one("axis").find("span")) >= 3


def test_few_values_and_words_are_levels():
    chart = first_chart(results([(value, [1]) for value in ("relu", 10, None, 9, "1e1")]))
    assert chart.one("axis").text == "9 10 not given relu"
    assert [place // 25 for place in places(chart, "left")] == [3, 1, 2, 0, 1]
    many = first_chart(results([(f"net{i}", [1]) for i in range(40)]))
    assert many.one("axis").text.split()[-3:] == ["net13", "net14", "others"]


@pytest.mark.parametrize(("mode", "sign", "edge"), [("min", 1, 3), ("max", -1, 97)])
def test_failures_and_outliers_lie_at_the_worse_edge(mode, sign, edge):
    rows = [(i, [sign * metric]) for i, metric in enumerate([4, 5, 6, 7, 8, 1e9])]
    chart = first_chart(results([*rows, (9, [])], mode=mode))
    assert sorted(places(chart, "top")[:5]) == [9, 29.5, 50, 70.5, 91]
    assert chart.one("beyond").style("top") == chart.one("failed").style("top") == edge
    assert chart.one("won").attributes["title"] == f"c0: {sign * 4}"


def test_the_largest_search_makes_a_small_page():
    page = render(results([(i, [i + 1, i]) for i in range(10_000)]))
    assert len(page.source) < 400_000
    assert 250 < len(page.one("parameters").find("chart")[0].find("dot")) < 320
    assert "an even selection" in page.one("parameters").text


def test_names_stay_text_and_odd_figures_give_a_sound_page():
    report = results([("a", [2, 1]), ("b", [3]), ("c", [])])
    hostile = with_leaves(report, lambda leaf: HOSTILE + leaf if isinstance(leaf, str) else leaf)
    for candidate in hostile["search"]["standings"]:
        candidate["parameters"] = {HOSTILE + "p": candidate["parameters"]["p"]}
    page = render(hostile)
    assert page.one("parameters").one("figcaption").text == HOSTILE + "p"
    assert not page.find("script") + page.find("img")
    assert not any("onload" in each.attributes for each in page)
    for odd in (None, 0, -1, 1e308, 1e-308, "text", [], {}):
        changed = with_leaves(report, lambda leaf, odd=odd: leaf if isinstance(leaf, str) else odd)
        assert not re.search(r"\b(nan|inf|null)\b", render(changed).source)
