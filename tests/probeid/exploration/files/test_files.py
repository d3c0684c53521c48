"""The built-in files are well formed, and exploration can read them."""

import io
import zipfile
import zlib
from xml.etree import ElementTree

from probeid.exploration.files.binary import png, workbook
from probeid.exploration.files.default_fixture import default_fixture
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.model.launch import Launch


def test_a_picture_has_its_size_and_sound_chunks():
    data, chunks = png(3, 2, shade=7), {}
    assert data[:8] == b"\x89PNG\r\n\x1a\n"
    stream = io.BytesIO(data[8:])
    while length := stream.read(4):
        chunk = stream.read(4 + int.from_bytes(length))
        assert int.from_bytes(stream.read(4)) == zlib.crc32(chunk)
        chunks[chunk[:4]] = chunk[4:]
    assert list(chunks) == [b"IHDR", b"IDAT", b"IEND"]
    assert chunks[b"IHDR"][:8] == (3).to_bytes(4) + (2).to_bytes(4)
    assert zlib.decompress(chunks[b"IDAT"])[:10] == bytes((0, 0, 0, 7, 85, 0, 7, 170, 0, 7))


def test_a_workbook_holds_text_numbers_and_formulas_and_no_date():
    with zipfile.ZipFile(io.BytesIO(workbook({"R&D": [["a<b", 2, "=B1*2"]]}))) as archive:
        parts = {name: ElementTree.fromstring(archive.read(name)) for name in archive.namelist()}
        assert {each.date_time[0] for each in archive.infolist()} == {1980}
    assert parts["xl/workbook.xml"].find(".//{*}sheet").get("name") == "R&D"
    sheet = parts["xl/worksheets/sheet1.xml"]
    assert [sheet.findtext(f".//{{*}}{tag}") for tag in "tvf"] == ["a<b", "2", "B1*2"]


def test_the_default_fixture_offers_folders_sheets_and_columns():
    server = ServerKnowledge(default_fixture(), Launch())
    assert server.folders == ["", "archive", "docs", "src"]
    seen = {value for group in server.facts.groups.values() for value in group.values.values}
    assert {"Stock", "Price", "city", "Helsinki"} <= seen
