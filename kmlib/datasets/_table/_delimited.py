"""Split a text file into cells, whatever its encoding, line ends and separator."""

import codecs
import csv
import re
from collections.abc import Iterator

import charset_normalizer

from ._cells import is_number
from ._grid import SAMPLE_ROWS

# On a tie the comma comes last, since it may be a decimal mark.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas", " ": "spaces"}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # starts like UTF-16's, so it is tried first
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CODE_PAGES = [f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)] + ["gb18030"]


def decode(content: bytes) -> tuple[str, list[str]]:
    """Return the text with plain line ends, and a note if the encoding had to be guessed."""
    declared = next((name for mark, name in _BYTE_ORDER_MARKS.items() if content.startswith(mark)), None)
    for name, high_bytes in (("utf-16-le", content[1:400:2]), ("utf-16-be", content[0:400:2])):
        if not declared and high_bytes.count(0) > 0.8 * len(high_bytes):
            declared = name
    notes = []
    try:
        text = content.decode(declared or "utf-8-sig")
    except UnicodeDecodeError as error:
        if declared:
            raise ValueError(f"the {declared} text is damaged at byte {error.start}") from error
        guessed = _guess_code_page(content)
        text = content.decode(guessed)
        notes.append(f"The file is not UTF-8; its encoding is taken to be {guessed}.")
    if len(re.findall("[\x00-\x08]", text[:2000])) > 0.02 * len(text[:2000]) + 1:
        raise ValueError("not a CSV, TSV, xlsx, Parquet or NumPy file")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\x00", "").rstrip("\x1a"), notes


def _guess_code_page(content: bytes) -> str:
    # Lone accents amid ASCII are too little for a detector to go on, and are nearly always Western.
    words = [word for word in re.findall(rb"[\x40-\xff]+", content[:1_000_000]) if not word.isascii()]
    western = 2 * sum(bool(re.search(rb"[\x80-\xff]{3}", word)) for word in words) < len(words)
    ranked = charset_normalizer.from_bytes(b" ".join(words), cp_isolation=_CODE_PAGES)
    for encoding in [*(match.encoding for match in ranked if words and not western), "cp1252"]:
        try:
            content.decode(encoding)
        except UnicodeDecodeError:
            continue
        return encoding
    return "latin-1"


def find_separator(text: str) -> str:
    """Choose the separator that uncovers the most numbers."""
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint; the line is later skipped as a title
        return declared[1]
    lines = [line for line in text[:2_000_000].split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]
    if len(lines) > 1 and re.fullmatch(r"[^,;|\t]+", lines[0]) and not is_number(lines[0].split()[-1]):
        one_name_above_numbers = all(is_number(line.strip()) for line in lines[1:])
        if one_name_above_numbers and " " not in lines[1].strip():
            return "\t"  # a single column, perhaps with decimal commas
    sample = "\n".join(lines[len(lines) // 2 :])  # the lower half is clear of titles
    cells = {mark: [cell for row in split(sample, mark, strict=False) for cell in row] for mark in SEPARATORS}
    counts = {mark: sum(is_number(cell.strip()) for cell in cells[mark]) for mark in SEPARATORS}
    spaced = counts.pop(" ")
    best = max(counts, key=lambda mark: (counts[mark], counts[mark] == 0 and len(cells[mark])))
    # Spaces also occur inside text, so they separate only when nothing else does, or all is numbers.
    only_numbers = spaced == len(cells[" "]) > len(cells["\t"])
    return (
        " "
        if only_numbers or (spaced and len(cells[best]) == len(cells["\t"]) and not counts[best])
        else best
    )


def has_doubled_tabs(text: str) -> bool:
    """Tell tabs that only line values up from tabs around empty cells, which leave rows equally long."""
    if "\t\t" not in text:
        return False
    counts, lengths, layouts = set(), set(), set()
    for row in split(text, "\t"):
        filled = tuple(place for place, cell in enumerate(row) if cell.strip())
        if len(filled) > 1:  # the others are titles or empty
            counts.add(len(filled))
            lengths.add(len(row))
            layouts.add(filled)
        if len(counts) > 1:
            return False
    return len(lengths) > 1 and len(layouts) > 1


def split(text: str, separator: str, strict: bool = True) -> Iterator[list[str]]:
    """Yield every row, empty ones too, so that row numbers match those that a spreadsheet shows."""
    lines: Iterator[str] = (line[0] for line in re.finditer(".*\n|.+", text))  # StringIO would copy it all
    if separator == " ":
        lines = (line.strip().removeprefix("# ") for line in lines)  # numpy.savetxt marks its header so
    elif f'" {separator}' in text or '" \n' in text:
        lines = (re.sub(f'" +(?={re.escape(separator)}|$)', '"', line) for line in lines)
    n_rows = 0
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
            n_rows += 1
            yield row
    except csv.Error as error:
        if strict:
            raise ValueError(
                f"row {n_rows + 1} has an unmatched quotation mark or an overlong cell"
            ) from error
