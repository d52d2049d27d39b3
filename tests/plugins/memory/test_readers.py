import pytest
from documents import docx, pdf
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.plugins.memory.knowledge.chunks import chunked, tokens
from hubbub.plugins.memory.knowledge.readers import read
from hubbub.schemas import InputError


@pytest.fixture
def contents(tmp_path):
    def of(name, data):
        (path := tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return [*read(path, 10_000)]

    return of


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030"])
def test_text_is_the_same_in_each_encoding(contents, encoding):
    (content,) = contents("a.TXT", "营业时间是九点\r\nOpen at nine".encode(encoding))
    assert content.text == "营业时间是九点\nOpen at nine"


def test_markdown_gives_its_front_matter_or_its_first_heading(contents):
    (content,) = contents("a.md", "---\ntitle: 1984\ntags: [a, b]\ncategory: books\ndate: 2024-01-02\n---\n# One\nText")
    assert (content.title, content.tags, content.category) == ("1984", ("a", "b"), "books")
    assert (content.metadata, content.text) == ({"date": "2024-01-02"}, "# One\nText")
    assert contents("b.md", "\n# C# #\nText")[0].title == "C#"
    assert contents("c.md", "# Using C#\nText")[0].title == "Using C#"
    assert "rules" in contents("d.md", "---\nbetween rules\n---\n")[0].text


def test_html_keeps_what_a_reader_sees(contents):
    page = (
        '<meta charset="shift_jis"><title>案内</title><nav>Menu</nav><h2>Hours</h2><p>九時 &amp; <b>ten</b><script>x()'
    )
    (content,) = contents("a.html", page.encode("shift_jis"))
    assert (content.title, content.text) == ("案内", "## Hours\n\n九時 & ten")
    assert "deep" in contents("b.html", "<i>" * 3000 + "deep")[0].text


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<ol start=3><li>a<ul><li>b<li>c</ul><li>d</ol>", "3. a * b * c 4. d"),
        ("<table><tr><th>a<th>b<tr><td>c<td>d</table>", "| a | b | | --- | --- | | c | d |"),
        ("<header>a</header><main>b<details><summary>c</summary>d</details></main>", "a b c d"),
        ("10<sup>3</sup><img alt=chart src=x><a href='data:,x'>file</a>", "10^3 chart file"),
        ("<p>a" * 2000 + "<h2>b</h2>", "a " * 2000 + "## b"),
        (b"<meta charset=iso-8859-1>\x93\x805\x94", "“€5”"),
    ],
    ids=["lists", "table", "blocks", "inline", "paragraphs", "charset"],
)
def test_html_is_read_as_a_browser_shows_it(contents, page, text):
    assert " ".join(contents("a.html", page)[0].text.split()) == text


def test_a_heading_survives_icons_anchors_and_a_table_for_layout(contents):
    page = "<svg><title>icon</title></svg><table><tr><td><h1><a href=/>Leave</a></h1>Ask.</td></tr></table>"
    (content,) = contents("a.html", page)
    assert (content.title, content.text) == ("Leave", "# Leave\n\nAsk.")


def test_nothing_in_front_matter_is_lost(contents):
    (content,) = contents("a.md", "---\nTitle: A\nauthors: [b, c]\n---\nText")
    assert (content.title, content.metadata) == ("A", {"authors": ["b", "c"]})
    for text in ("---\na: &x [1]\nb: [*x, *x]\n---\nText", "---\nonly: this\n---\n"):
        assert contents("a.md", text)[0].text == text


def test_docx_keeps_headings_and_tables(contents):
    (content,) = contents("a.docx", docx("Leave", "Ask first.", "25 days"))
    assert content.title == "Leave"
    assert "Ask first." in content.text
    assert "25 days" in content.text


def test_pdf_keeps_its_pages(contents):
    (content,) = contents("a.pdf", pdf("one", "", "three"))
    assert [(parent.page, parent.text.strip()) for parent in chunked(content.text, 99, 99)] == [
        (1, "one"),
        (3, "three"),
    ]


@pytest.mark.parametrize(
    "table",
    [
        'ID,Title,Text,Price\n7,Tea,"Hot, or\ncold",3\n',
        'Our menu\n\nid;title;text;Price\r\n7;Tea;"Hot, or\r\ncold";3\r\n;;;\r\n',
        'sep=|\nid|title|content|Price|\n7| Tea |"Hot, or\ncold"|3|\n',
        'id\ttitle\ttext\tPrice\n7\tTea\t"Hot, or\ncold"\t3',
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(contents, table):
    assert [(row.id, row.title, row.text) for row in contents("a.csv", table)] == [
        ("7", "Tea", "Hot, or\ncold\nPrice: 3")
    ]


@pytest.mark.parametrize(
    ("table", "texts"),
    [
        (",text\n0,hello\n1,world", ["hello\n0", "world\n1"]),
        ("text\nHot, or cold\nSweet, or not", ["Hot, or cold", "Sweet, or not"]),
        ("q\nHow, or why\nWhen\nWhere", ["q: How, or why", "q: When", "q: Where"]),
        ("About,,Costs\nid,text,price\n1,Tea,3", ["Tea\nprice: 3"]),
        ("kind,use\ntext,notes", ["kind: text\nuse: notes"]),
    ],
)
def test_a_tables_header_is_told_from_its_rows(contents, table, texts):
    assert [row.text for row in contents("a.csv", table)] == texts


def test_a_stray_quote_swallows_no_row_in_silence(contents):
    fault, row = contents("a.tsv", 'q\ta\n1\t"Hi\n2\tb\n3\tsay "x"\n4\t"two\nlines" \n')
    assert str(fault) == "line 2: a quote is not closed, so all up to line 4 is one cell."
    assert (row.line, row.text) == (5, "q: 4\na: two\nlines")


def test_json_keys_are_read_in_any_case(contents):
    (row,) = contents("a.jsonl", '{"ID": 1, "Title": "T", "text": null, "Content": "x"}')
    assert (row.id, row.title, row.text) == ("1", "T", "x")


def test_a_bad_row_spoils_no_other(contents):
    rows = contents(
        "a.jsonl", '{"id": 7.0, "text": "a\u2028b", "by": "x"}\n\n{oops\n{"id": 8}\n{"text": "c", "tags": "p, q"}'
    )
    assert (rows[0].id, rows[0].text, rows[0].metadata, rows[3].tags) == ("7", "a\u2028b", {"by": "x"}, ("p", "q"))
    assert [str(row)[:16] for row in rows[1:3]] == ["line 3: not JSON", "line 4: `text` i"]
    assert "line 2: it has more cells" in str(contents("a.csv", "q,a\n1,2,3\n4,5\n6,7")[0])
    assert "line 2: a quote" in str(contents("b.csv", 'q,a\n1,"open\n4,5\n6,7')[0])


@pytest.mark.parametrize(
    ("name", "data", "told"),
    [
        ("a.pdf", b"%PDF-1.4 cut", "damaged"),
        ("a.pdf", pdf(""), "OCR"),
        ("a.pdf", pdf("x", password="p"), "password"),
        ("a.docx", b"text", "no DOCX"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "old format"),
        ("a.txt", bytes(range(256)), "encoding"),
        ("a.txt", b"x" * 10_001, "max_document_bytes"),
        ("a.jsonl", b'[\n{"text":\n"a"}]', "line 1"),
        ("a.csv", b"only,header", "at least one row"),
        ("a.xlsx", b"", "Save it as"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_its_cause(contents, name, data, told):
    with pytest.raises(InputError, match=told):
        contents(name, data)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["word ", "字", "。", ". ", "\n", "\n\n", "\n# Head\n", "\n```\n", "x" * 90, "😀", "\f"]))
)
def test_chunks_lose_nothing_and_keep_their_limits(pieces):
    parents = chunked(text := "".join(pieces * 5), 40, 16)
    assert "".join("".join(parent.text for parent in parents).split()) == "".join(text.split())
    assert all(tokens(one.text) <= 40 and max(map(tokens, one.children)) <= 16 for one in parents)
