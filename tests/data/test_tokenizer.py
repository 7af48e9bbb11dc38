import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap.data.tokenizer import END, UNKNOWN, Words, split


@pytest.mark.parametrize(
    "sentence",
    [
        "A man's dog doesn't bark, at 3.5 km/h (or so).",
        "add salt to the pan",
        "Der Hund läuft über die Straße.",
        "一个男人在切洋葱。",
        "男の人が玉ねぎを切る",
        "ผู้ชายกำลังหั่นหัวหอม",
        "एक आदमी प्याज़ काट रहा है।",
        "رجل يقطع البصل",
        "The family 👨‍👩‍👧 waves <end> goodbye",
    ],
)
def test_a_sentence_decodes_intact(sentence):
    tokenizer = Words.build([sentence], 100)
    assert tokenizer.decode(tokenizer.encode(sentence)) == unicodedata.normalize("NFC", sentence)


@given(st.text())
def test_tokens_join_into_the_text(text):
    assert "".join(split(text)).strip() == " ".join(unicodedata.normalize("NFC", text).split())


def test_case_is_folded_and_restored():
    tokenizer = Words.build(["The man visits Paris.", "Paris has the tower. It is tall."], 100)
    assert tokenizer.encode("THE MAN") == tokenizer.encode("the man")
    ids = tokenizer.encode("the tower is the man. the man visits paris.")
    assert tokenizer.decode(ids) == "The tower is the man. The man visits Paris."


def test_the_commonest_words_are_kept():
    tokenizer = Words.build(["a dog", "a dog", "a cat"], 2)
    assert tokenizer.encode("a cat dog")[1:] == [UNKNOWN, tokenizer.ids[" dog"], END]
