"""Generates text that is hard on a tokenizer, the same for the same seed."""

import random
import unicodedata
from collections.abc import Sequence

SAMPLES = """
the of and to in that it was for on are with they be at one have this from weaver treadle loom thread shuttle
Hello World HELLO CamelCase snake_case don't I'LL we've she'd it'S 'tis x86_64 e.g. U.S.A. a+b=c <div> {{x}} [1,2]
Größe Straße İstanbul ſ ǅ naïve café Ångström Å œuvre ﬁne Việt Cửa señor Łódź příliš Ωμέγα λόγος ткань Ёлка її
نسيج مَرْحَبًا אֶרֶג करघा क़िला বুনন நெசவு ทอผ้า ក្រណាត់ ქსოვა 织布机 天气很好 はたおり カタカナ ﾊﾀｵﾘ 베틀 한국어 가ᆧ
0 7 42 123 3333 1234567 3.14159 ½ ² Ⅷ ٣٤٥ ४२ １２ ... !!! ?! -- — “quoted” «so» 。 、 $5 € ™ ㎏ ﷺ ▁ ▁▁a Ġ <0x41>
🦙 😀 👩‍👩‍👧 🇫🇷 ❤️ 𝔘𝔫𝔦 𠀀 \ufeff \ufffd \u200b \u00ad \u0338 q\u0307\u0323 \u0301\u0316\u0301
"""
WORDS = SAMPLES.split()

SEPARATORS = [" "] * 12 + ["", "", "  ", "    ", "\n", "\n\n", "\r\n", "\t", " \n ", ", ", ". ", "'"]
RARE_SEPARATORS = list("\x00\x04\x0b\x0c\x1c\x1f\x7f\x85\xa0\u1680\u180e\u2003\u2028\u3000")

# Unicode 3.2 is older than the tables of every library involved, so they all agree on what its characters are.
OLD_CHARACTERS = [
    chr(code) for code in range(0x20000) if unicodedata.ucd_3_2_0.category(chr(code)) not in ("Cn", "Cs", "Co", "Lo")
] + [chr(code) for code in range(0x20000) if code % 20 == 0 and unicodedata.ucd_3_2_0.category(chr(code)) == "Lo"]


def generate(seed: int, count: int, markers: Sequence[str] = (), most_words: int = 12) -> list[str]:
    """`markers` are spellings of added tokens, which turn up whole and cut short."""
    rng = random.Random(seed)

    def word() -> str:
        kind = rng.random()
        if kind < 0.12 and markers:
            marker = rng.choice(markers)
            return marker if rng.random() < 0.8 else marker[:-1]
        if kind < 0.2:
            return "".join(rng.choices(OLD_CHARACTERS, k=rng.randint(1, 4)))
        if kind < 0.25:
            return rng.choice(rng.choice(WORDS)) * rng.randint(2, 20)
        return unicodedata.normalize("NFD", rng.choice(WORDS)) if kind < 0.4 else rng.choice(WORDS)

    def separator() -> str:
        return rng.choice(RARE_SEPARATORS if rng.random() < 0.08 else SEPARATORS)

    def text() -> str:
        start = separator() if rng.random() < 0.3 else ""
        body = "".join(word() + separator() for _ in range(rng.randint(0, most_words)))
        return start + body + (word() if rng.random() < 0.6 else "")

    return [text() for _ in range(count)]
