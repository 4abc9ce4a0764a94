"""Writes internal/reader/dates/cldr.txt: how Unicode's CLDR spells dates in each language, with their English.

npm install --prefix FOLDER cldr-dates-full@48.2.0 cldr-rbnf@48.2.0
python tools/cldr_dates.py FOLDER/node_modules
"""

import calendar
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

OUTPUT = Path(__file__).parent.parent / "internal/reader/dates/cldr.txt"
LOCALES = ["ar", "de", "es", "fr", "hi", "it", "ja", "ko", "pt", "ru", "tr", "zh", "zh-Hant"]
HEADER = "# Written by tools/cldr_dates.py from Unicode CLDR 48. Copyright Unicode, Inc., under the Unicode License v3.\n"
WEEKDAYS = {name[:3].lower(): name for name in calendar.day_name}
NEAR_DAYS = {"-2": "2 days ago", "-1": "yesterday", "0": "today", "1": "tomorrow", "2": "in 2 days"}
SHIFTS = {"-1": "last", "0": "this", "1": "next"}
# A pattern for one or two of a unit may have no number in it.
COUNTS = {"one": "1", "two": "2"}

# CLDR gives the formal word. People also write these in its place.
EVERYDAY = {
    "ar": [("القادم", "المقبل")],
    "hi": [("सप्ताह", "हफ़्ते"), ("सप्ताह", "हफ्ते"), ("माह", "महीने"), ("वर्ष", "साल"), ("में", "बाद")],
    "ja": [("か月", "ヶ月")],
    "ko": [("지난", "저번"), ("개월", "달")],
    "zh": [("周", "个星期"), ("周", "星期"), ("星期", "周"), ("本周", "这周"), ("本月", "这个月"), ("#日", "#号")],
}

Json = dict[str, Any]
# A phrase and its English. In both, # is a number and @ is a year.
Phrases = Iterator[tuple[str, str]]


def relative(fields: Json) -> Phrases:
    for unit, name in ({unit: unit for unit in ("day", "week", "month", "year")} | WEEKDAYS).items():
        for distance, english in NEAR_DAYS.items() if unit == "day" else ((n, f"{shift} {name}") for n, shift in SHIFTS.items()):
            if phrase := fields[unit].get(f"relative-type-{distance}"):
                yield phrase, english
                # An article is often left out, or merges with the word before.
                if len(words := phrase.split()) > 2 and len(words[0]) <= 2:
                    yield " ".join(words[1:]), english
        for tense, english in () if unit in WEEKDAYS else (("past", f"# {name}s ago"), ("future", f"in # {name}s")):
            for count, pattern in fields[unit][f"relativeTime-type-{tense}"].items():
                yield pattern.replace("{0}", "#"), english if "{0}" in pattern else english.replace("#", COUNTS[count.rsplit("-", 1)[1]])


def named(gregorian: Json) -> Phrases:
    for day, name in WEEKDAYS.items():
        yield gregorian["days"]["format"]["wide"][day], f"on {name}"
    formats = gregorian["dateTimeFormats"]["availableFormats"]
    for n in range(1, 13):
        name, within, alone = calendar.month_name[n], *(gregorian["months"][form]["wide"][str(n)] for form in ("format", "stand-alone"))
        spelled = {"MMMM": within, "LLLL": alone, "M": str(n), "d": "#", "y": "@"}
        yield alone, f"in {name}"
        for pattern, english in ((formats["MMMMd"], f"{name} #"), (formats["yMMMM"], f"{name} @"), (gregorian["dateFormats"]["long"], f"{name} #, @")):
            parts = re.split(r"'(.*?)'|(M+|L+|d|y)", re.sub(r"\s'г'\.", "", pattern))
            yield "".join(spelled[part] if i % 3 == 2 else part for i, part in enumerate(parts) if part), english
        if "M月" in formats["MMMMd"]:
            yield f"{n}月", f"in {name}"


def mornings(fields: Json, gregorian: Json) -> Phrases:
    """Yield the phrases in which a language's word for tomorrow means morning."""
    tomorrow, periods = fields["day"]["relative-type-1"], gregorian["dayPeriods"]
    if tomorrow in (period.lower() for period in periods["stand-alone"]["wide"].values()):
        yield from ((f"{lead} {tomorrow}", "today") for lead in (fields["day"]["relative-type-0"], fields["week"]["relative-type-0"].split()[0]))
        yield from ((" ".join(period.split()[-2:]), "-") for period in periods["format"]["wide"].values() if period.endswith(" " + tomorrow))


def numbers(rules: Json) -> Phrases:
    for name, own in rules.items():
        if re.match(r"%spellout-(numbering$|cardinal(?!-financial))", name):
            for value, rule in own:
                if value.isdigit() and 1 <= int(value) <= 12 and (spelled := re.fullmatch(r"([^=←→\s[]+)(\[.*\])?;", rule)):
                    yield spelled[1], value


def main() -> None:
    modules = Path(sys.argv[1])
    lines: dict[str, None] = {}
    for locale in LOCALES:
        fields, calendars = (json.loads((modules / f"cldr-dates-full/main/{locale}/{name}.json").read_text())["main"][locale]["dates"] for name in ("dateFields", "ca-gregorian"))
        fields, gregorian = fields["fields"], calendars["calendars"]["gregorian"]
        rules = json.loads((modules / f"cldr-rbnf/rbnf/{locale}.json").read_text())["rbnf"]["rbnf"]["SpelloutRules"]
        for phrase, english in (*relative(fields), *named(gregorian), *mornings(fields, gregorian), *numbers(rules)):
            for spelling in (phrase, *(phrase.replace(formal, usual) for formal, usual in EVERYDAY.get(locale, []))):
                lines[f"{locale[:2]}\t{spelling}\t{english}\n"] = None
    OUTPUT.write_text(HEADER + "".join(lines))


if __name__ == "__main__":
    main()
