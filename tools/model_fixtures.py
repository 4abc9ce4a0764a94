"""Writes the token ids, vectors and logits that internal/model/embed's tests compare with.

pip install sentence-transformers
python tools/model_fixtures.py
"""

import json
import re
from pathlib import Path
from typing import Any

from sentence_transformers import (  # type: ignore[import-not-found,unused-ignore]
    CrossEncoder,
    SentenceTransformer,
)

OUTPUT = Path(__file__).parent.parent / "internal/model/embed/testdata/reference.json"
EMBEDDER = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
MULTILINGUAL = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42")
RERANKER = ("cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a")

TRIP = "On day {} we left the harbour early, followed the cliffs north and slept in a barn. "
LONG = "".join(TRIP.format(day) for day in range(1, 31))

EMBEDDED = [
    "",
    "tea",
    "I prefer dark mode for all UI work.",
    "What theme do I prefer?",
    "Ana: We moved to Oslo in March 2025, and the twins start school there in August.",
    "Never deploy on Fridays; run `make check` first, then tag v2.10.3-rc1.",
    "Mi hermana llegará a São Paulo el miércoles, ¿verdad?",
    "明日は東京で会議があります。",
    "That gig was unbelievably good 🎸🔥 can't wait for the next one!!!",
    LONG,
]

TOKENIZED = [
    " \t\r\n ",
    "don't, won’t; “quoted” (and) [square] {curly} <angled>…",
    "$5.99 + 20% = €7.19 ~ £6 ^ | ` ± × ©",
    "https://example.com/a_b?q=1&r=%20#top ana@example.org",
    "func (s *Store) getUserByID(id int64) error { return nil }",
    "pneumonoultramicroscopicsilicovolcanoconiosis antidisestablishmentarianism",
    "Crème BRÛLÉE, cre\u0300me, naïve Ångström, Straße, Łódź, Ørsted",
    "İSTANBUL ıspanak ΟΔΟΣ οδός Привет, ёжик",
    "Tiếng Việt có nhiều dấu",
    "한국어 문장입니다",
    "カタカナとがぎぐ、漢字。ｆｕｌｌ ｗｉｄｔｈ ﬁne ①",
    "中文mixed文字\U00020000x\uf900y\U0002b820z",
    "مَرْحَبًا بالعالم؟ שָׁלוֹם",
    "नमस्ते दुनिया। สวัสดีครับ",
    "zero\u200bwidth soft\u00adhyphen \ufeffmark pri\ue000vate bad\ufffdbyte",
    "nul\x00byte bell\x07 tab\x0bbed form\x0cfeed next\x85line del\x7fete",
    "no\u00a0break thin\u2009space wide\u3000space line\u2028break",
    "family👨\u200d👩\u200d👧 heart ❤\ufe0f flag 🇳🇴",
    "\u0301 \u0301lone mark \u2260 \u1fef \u037e",
    "##ing # ## ###",
    "a" * 100,
    "a" * 101,
    "é" * 100,
]

# With some lines of each language that the reader is trained on, these are tokenized by the multilingual model.
OTHER_SCRIPTS = [
    "Μένω στη Λάρισα από το 2019, και έχω δύο γάτες.",
    "אני גרה בחיפה ועובדת בבית ספר יסודי.",
    "ฉันแพ้กุ้งและย้ายไปเชียงใหม่เมื่อเดือนที่แล้ว น้ำท่วมไหม",
    "நான் மதுரையில் வசிக்கிறேன்.",
    "আমি খুলনায় থাকি, আর রোজ সকালে হাঁটি।",
    "მე ბათუმში ვცხოვრობ.",
    "Ես ապրում եմ Գյումրիում։",
    "እኔ በጎንደር እኖራለሁ።",
    "من در شیراز زندگی می\u200cکنم و ۳ بچه دارم",
    "Tôi sống ở Huế. To\u0302i so\u0302\u0301ng o\u031b\u0309 Hue\u0302\u0301.",
    "\u1112\u1161\u11ab\u1100\u1173\u11af ﾊﾞｽﾃｲ ㈱ ㌔ ½ ™ ﷺ",
    "a▁b ▁ ▁▁c 𓀀𓀁x𓀂",
]

QUESTION = "Where does Ana live now?"
PAIRS = [
    (QUESTION, "Ana moved to Oslo last spring and lives near the harbour."),
    (QUESTION, "Ana used to visit Porto as a child."),
    (QUESTION, "The build fails when the cache is cold."),
    (QUESTION, "Yes."),
    ("When is the dentist?", "Ben: My dentist appointment is on Tuesday at 9:30."),
    ("Where did we sleep?", LONG),
    (LONG, "We slept in a barn."),
    (LONG[:1300], LONG[:1700]),
    (LONG[:1700], LONG[:1300]),
]


def rows(items: list[dict[str, Any]]) -> str:
    """Formats a JSON array with one item a line, so that a change is easy to read."""
    return "[\n" + ",\n".join(json.dumps(item, separators=(",", ":")) for item in items) + "\n]"


def encoded(model: tuple[str, str], embedded: list[str], tokenized: list[str]) -> list[dict[str, Any]]:
    embedder = SentenceTransformer(model[0], revision=model[1], device="cpu")
    texts = []
    for text in embedded + tokenized:
        ids = embedder.tokenizer(text, truncation=True, max_length=embedder.max_seq_length)["input_ids"]
        texts.append({"text": text, "ids": ids})
        if text in embedded:
            texts[-1]["vector"] = [round(x, 5) for x in embedder.encode(text, normalize_embeddings=True).tolist()]
    return texts


def main() -> None:
    files = sorted(Path(__file__).parent.glob("reader/languages/examples/*-1.txt"))
    samples = [[re.sub(r"\{\{[a-z ]+: |\}\}|\[\[|\]\]|\(\(|\)\)", "", line[2:]) for line in path.read_text().splitlines()[2::10]] for path in files]
    others = encoded(MULTILINGUAL, EMBEDDED + [own[0] for own in samples], TOKENIZED + OTHER_SCRIPTS + [line for own in samples for line in own[1:]])
    OUTPUT.with_name("multilingual.json").write_text(f'{{"texts":{rows(others)}}}\n')
    texts, reranker = encoded(EMBEDDER, EMBEDDED, TOKENIZED), CrossEncoder(RERANKER[0], revision=RERANKER[1], device="cpu")
    pairs = [
        {"query": query, "passage": passage, "logit": round(float(reranker.predict([(query, passage)])[0]), 4)}
        for query, passage in PAIRS
    ]
    OUTPUT.write_text(f'{{"texts":{rows(texts)},\n"pairs":{rows(pairs)}}}\n')


if __name__ == "__main__":
    main()
