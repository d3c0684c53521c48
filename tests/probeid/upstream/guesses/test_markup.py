import re
from xml.etree import ElementTree

from probeid.upstream.guesses.markup import html_page, xml_document


def value(name, number):
    return f"{name} & {number}"


def parsed(source, document):
    scope = {}
    exec(source, scope)
    return scope["read"](document)


def body_of(page):
    return ElementTree.fromstring(re.search(r"<body>.*</body>", page, re.DOTALL)[0])


TREE_READER = """
import xml.etree.ElementTree as ET
NS = {"lib": "http://example.org/library"}
TERMS = "{http://example.org/terms}"

def describe(node):
    return [
        node.find("lib:title", NS).text,
        node.findtext(f"{TERMS}issued"),
        node.find("Codes/Code[@kind='isbn']").text,
        node.get("shelf"),
        *[writer.find("lib:name", NS).text for writer in node.findall("lib:writer", NS)],
    ]

def read(text):
    top = ET.fromstring(text)
    books = top.findall(".//lib:book", NS)
    return [describe(book) for book in books]
"""

PATTERN_READER = r"""
import re
def read(text):
    items = re.findall(r"<item>(.*?)</item>", text, re.S)
    return [re.search(r"<dc:creator[^>]*>([^<]+)</dc:creator>", item)[1] for item in items]
"""


def test_code_that_walks_a_tree_finds_a_distinct_value_for_each_lookup():
    books = parsed(TREE_READER, xml_document([TREE_READER], value, items=2))
    assert [len(book) for book in books] == [6, 6]
    assert len({leaf for book in books for leaf in book if leaf}) == 12
    assert books[0][1].startswith("issued & ")


def test_code_that_uses_patterns_finds_its_tags_in_a_well_formed_document():
    document = xml_document([PATTERN_READER], value)
    assert len(set(parsed(PATTERN_READER, document))) == 3
    assert len(ElementTree.fromstring(document).findall("item")) == 3


def test_property_chains_name_the_root_and_its_elements():
    source = """import {parseStringPromise} from "xml2js";
    const result = await parseStringPromise(text);
    return result.shelf.book.map((book) => ({title: book.title[0].trim(), code: book.$.code}));"""
    root = ElementTree.fromstring(xml_document([source], value))
    assert root.tag == "shelf"
    assert len({(book.findtext("title"), book.attrib["code"]) for book in root}) == 3


def test_selectors_nest_in_minified_code():
    source = (
        'import*as c from"cheerio";function f(t){let e=c.load(t);e("#hits li.hit").each((n,r)=>{'
        'o.push(e(r).find("h3 > .name").attr("href"),e(r).find("td[data-k=v]").text())})}'
    )
    hits = body_of(html_page([source], value)).findall("*[@id='hits']/li[@class='hit']")
    assert len({hit.find("h3/a[@class='name']").attrib["href"] for hit in hits}) == 3
    assert len({hit.find("table/tr/td[@data-k='v']").text for hit in hits}) == 3


def test_the_filters_of_a_soup_become_attributes():
    source = """soup = BeautifulSoup(text, "html.parser")
cards = soup.find_all("div", class_="card")
if not cards:
    cards = soup.select(".older-card")
for card in cards:
    print(card.find("span", {"itemprop": "price"}).text, card.find("a")["data-id"])"""
    cards = body_of(html_page([source], value)).findall("div[@class='card']")
    assert (
        len({(one.find("span[@itemprop='price']").text, one.find("a").attrib["data-id"]) for one in cards})
        == 3
    )


def test_with_nothing_to_go_on_there_is_an_article_and_a_feed():
    sources = ["text.find('x'); const page = `<b>${name}</b>`"]
    article = body_of(html_page(sources, value)).find("main/article")
    assert {"h1", "h2", "p", "a", "li", "td"} <= {element.tag for element in article.iter()}
    assert len("".join(article.itertext())) > 1000
    assert len(ElementTree.fromstring(xml_document(sources, value)).findall("{*}entry/{*}title")) == 3
