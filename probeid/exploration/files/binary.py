"""Small files in binary formats, the same bytes every time."""

import io
import struct
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from html import escape

Rows = Sequence[Sequence[str | float]]

_SCHEMAS = "http://schemas.openxmlformats.org"
_SPREADSHEET = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_PACKAGE_TYPE = "application/vnd.openxmlformats-package"
_PART_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"


def png(width: int, height: int, shade: int = 128) -> bytes:
    """A colour gradient."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    pixels = b"".join(
        b"\0" + b"".join(bytes((255 * x // width, 255 * y // height, shade)) for x in range(width))
        for y in range(height)
    )
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(pixels, 0)) + chunk(b"IEND", b"")


def workbook(sheets: Mapping[str, Rows]) -> bytes:
    """An .xlsx file of at most 26 columns. Text that starts with `=` is a formula."""
    parts = {f"worksheets/sheet{n}.xml": rows for n, rows in enumerate(sheets.values(), 1)}
    named = enumerate(map(escape, sheets), 1)
    listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="rId{n}"/>' for n, name in named)
    types = "".join(
        f'<Override PartName="/xl/{part}" ContentType="{_PART_TYPE}.worksheet+xml"/>' for part in parts
    )
    members = {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
            f'<Default Extension="rels" ContentType="{_PACKAGE_TYPE}.relationships+xml"/>'
            '<Default Extension="xml" ContentType="application/xml"/>'
            f'<Override PartName="/xl/workbook.xml" ContentType="{_PART_TYPE}.sheet.main+xml"/>'
            f"{types}</Types>"
        ),
        "_rels/.rels": _relationships("officeDocument", ["xl/workbook.xml"]),
        "xl/workbook.xml": (
            f'<workbook {_SPREADSHEET} xmlns:r="{_RELATIONS}"><sheets>{listed}</sheets></workbook>'
        ),
        "xl/_rels/workbook.xml.rels": _relationships("worksheet", list(parts)),
        **{f"xl/{part}": _worksheet(rows) for part, rows in parts.items()},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), f'<?xml version="1.0" encoding="UTF-8"?>\n{text}')
    return buffer.getvalue()


def _relationships(kind: str, targets: Sequence[str]) -> str:
    rows = "".join(
        f'<Relationship Id="rId{n}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
        for n, target in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{rows}</Relationships>'


def _worksheet(rows: Rows) -> str:
    def cell(place: str, value: str | float) -> str:
        if not isinstance(value, str):
            return f'<c r="{place}"><v>{value}</v></c>'
        if value.startswith("="):
            return f'<c r="{place}"><f>{escape(value[1:])}</f></c>'
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'

    body = "".join(
        f'<row r="{n}">{"".join(cell(f"{chr(65 + i)}{n}", value) for i, value in enumerate(row))}</row>'
        for n, row in enumerate(rows, 1)
    )
    return f"<worksheet {_SPREADSHEET}><sheetData>{body}</sheetData></worksheet>"
