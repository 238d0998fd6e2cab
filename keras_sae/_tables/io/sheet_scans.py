"""What calamine does not tell of a sheet: its size before it is read, and its empty formulas."""

import re
import zipfile
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

# In an .xlsx sheet: a cell with a value or a formula. The groups are its column and its row.
_FILLED_CELL = rb' r="([A-Z]+)(\d+)"[^<]*<(?:\w+:)?(?:v|is|f)\b'
# A cell, but not one of text, whose formula is followed by no value or an empty one.
_EMPTY_FORMULA = re.compile(
    rb' r="([A-Z]+\d+)"(?![^>]*t="str")[^<]*<(?:\w+:)?f\b[^<]*+(?:</[\w:]+>)?+'
    rb"(?!\s*<(?:\w+:)?v>[^<])"
)
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


class Scan(NamedTuple):
    """How far a sheet's filled cells reach, and its first formula with no stored value."""

    rows: int = 0
    columns: int = 0
    empty_formula: str = ""  # such as "C2"


def of_xlsx(archive: zipfile.ZipFile) -> dict[str, Scan]:
    """By the sheets' names."""
    members = {PurePosixPath(name).name: name for name in archive.namelist()}
    relations = ElementTree.fromstring(archive.read(members["workbook.xml.rels"]))
    files = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in relations}
    book = ElementTree.fromstring(archive.read(members["workbook.xml"]))
    scans = {}
    for sheet in book.iterfind(".//{*}sheet"):
        if file := files.get(sheet.get(_RELATION)):
            scans[sheet.get("name", "")] = _of_xlsx_sheet(archive.read(members[file]))
    return scans


def _of_xlsx_sheet(xml: bytes) -> Scan:
    """By patterns, since a parser would take longer than reading the sheet does."""
    last_cell = re.match(rb"(?s).*" + _FILLED_CELL, xml)
    if not last_cell:
        return Scan()
    letters = {cell[1] for cell in re.finditer(_FILLED_CELL, xml)}
    formula = _EMPTY_FORMULA.search(xml)
    columns = max(map(_column_number, letters))
    return Scan(int(last_cell[2]), columns, formula[1].decode() if formula else "")


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def of_ods(archive: zipfile.ZipFile) -> dict[str, Scan]:
    """By the sheets' names. In this format, one element may stand for many rows or cells."""
    scans = {}
    scan = Scan()
    rows = 0
    with archive.open("content.xml") as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_TABLE}table-row":
                rows += int(element.get(f"{_TABLE}number-rows-repeated", 1))
                scan = _with_ods_row(scan, element, rows)
                element.clear()
            elif element.tag == f"{_TABLE}table":
                scans[element.get(f"{_TABLE}name", "")] = scan
                scan = Scan()
                rows = 0
    return scans


def _with_ods_row(scan: Scan, cells: ElementTree.Element, row: int) -> Scan:
    from xlsxwriter.utility import xl_rowcol_to_cell

    column = 0
    for cell in cells:
        column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        if _VALUE_TYPE in cell.attrib:
            scan = Scan(row, max(column, scan.columns), scan.empty_formula)
        elif f"{_TABLE}formula" in cell.attrib and not len(cell) and not scan.empty_formula:
            scan = scan._replace(empty_formula=xl_rowcol_to_cell(row - 1, column - 1))
    return scan
