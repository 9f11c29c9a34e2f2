import pytest

from rubricate.platform.text.markup import convert_html, find_attachments, is_html


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ('<p dir="ltr">The <b>bir</b>ch\n grew.</p><p>Fast.<br></p>', "The birch grew.\nFast."),
        ("<p>10<sup>-2</sup>, x<sup>n + 1</sup>, 1<sup>st</sup></p>", "10^-2, x^(n + 1), 1st"),
        ("<p>m<sup>2 </sup>of CO<sub>2</sub></p>", "m^2 of CO2"),
        ("<ul><li>oak<ol><li>tall</li></ol></li><li>birch</ul>", "oak\ntall\nbirch"),
        ("<table><tr><td>4</td><td>2</td></tr><tr><td>9</td></tr></table>", "4 2\n9"),
        ("<p>2&nbsp;&lt; 4 &amp;&amp; it&#8217;s &amp;lt;</p>", "2 < 4 && it’s &lt;"),
        ("<pre>if a:\n    b</pre><p>so\nit ends</p>", "if a:\n    b\nso it ends"),
        ("<p>if a<b then c</p><p>or a < c</p>", "if a<b then c\nor a < c"),
        ("<!DOCTYPE html><title>T</title><style>p{}</style><script>x</script><p>oak", "oak"),
        ("First line<br />second line", "First line\nsecond line"),
        ("<strong>Birch</strong> grew faster", "Birch grew faster"),
        ('<p>So <img src="/e/1" data-equation-content="a<2^3"></p>', "So a<2^3"),
        ("<p><br></p>", ""),
    ],
)
def test_markup_is_detected_and_converted(markup, expected):
    assert is_html(markup)
    assert convert_html(markup) == expected
    assert find_attachments(markup) == []


@pytest.mark.parametrize(
    "text",
    ["a<b", "a<b and b>c", "<a, b> is a pair", "<p> starts a paragraph", "Use <br> here", "<i>"],
)
def test_typed_angle_brackets_are_not_html(text):
    assert not is_html(text)


def test_attachments_are_listed_and_omitted_from_text():
    markup = (
        '<p>See <img src="@@PLUGINFILE@@/my%20graph.png?t=1"> <img src="data:image/png;base64,A">'
        '<a class="instructure_file_link" title="w.pdf" href="/files/3/download">w.pdf</a> '
        '<a href="https://example.org/trees.html">this page</a></p>'
    )
    assert convert_html(markup) == "See this page"
    assert find_attachments(markup) == ["my graph.png", "image", "w.pdf"]


def test_deep_nesting_keeps_text():
    assert convert_html("<div><sup>" * 20_000 + "<p>oak") == "oak"
