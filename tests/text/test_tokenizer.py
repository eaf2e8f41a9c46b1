import unicodedata

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmrformula._text import numbering
from dmrformula._text.cleaning import Cleaning
from dmrformula._text.function_words import LANGUAGES, function_words
from dmrformula._text.tokenizer import fold, tokenize


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hello, (brave) new-world!", "hello brave new world"),
        ("Don’t doubt America's O'Neill; it´s 'fine'", "don't doubt america o'neill it fine"),
        (
            "the U.S., the U.S and U.S.-made e.g. end.Next",
            "the u.s. the u.s. and u.s. made e.g. end next",
        ),
        ("COVID-19, 3.5%, $1,000, 1990s, CO₂", "covid 19 3.5 1,000 1990s co2"),
        ("L'État qu'il aujourd'hui dell'Unione", "l état qu il aujourd'hui dell unione"),
        ("ﬁnal ＷＩＤＥ co\u00adoperate Brand™", "final wide cooperate brand"),
        ("Straße ΛΌΓΟΣ İstanbul col·legi м'ясо", "straße λόγος istanbul col·legi м'ясо"),
        ("#tag @name snake_case love❤️you 👍🏽", "tag name snake case love you"),
        ("no\u00a0break\u200bhere\r\nnow", "no break here now"),
        ("de(cid:173) veloped(cid:12)well", "developed well"),
    ],
)
def test_words(text, words):
    assert tokenize(text) == words.split()


@pytest.mark.parametrize(
    "text",
    [
        "हिन्दी भाषा में किताबें",
        "தமிழ் மொழி",
        "اللُّغَةُ العَرَبِيَّةُ",
        "می\u200cخواهم کتاب\u200cها",
        "ශ්\u200dරී ලංකාව",
        'צה"ל שלום',
        "한국어 말 뭉치",
        "tiếng việt",
    ],
)
def test_spaced_scripts_stay_whole(text):
    assert tokenize(text + ".") == unicodedata.normalize("NFKC", text).split()


def test_composed_and_decomposed_accents_are_one_word():
    assert tokenize("caf\u00e9 cafe\u0301") == ["café", "café"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("see https://example.org/a_b?x=1&y=2, then", "see then"),
        ("see:HTTP://example.org (www.example.org) pic.twitter.com/Ab1 t.co/x", "see"),
        ("mail first.last@example.org. doi:10.1/abc today", "mail today"),
        (
            "salt &amp; pepper&nbsp;caf&eacute; don&#39;t &amp;quot;x&#x21;",
            "salt pepper café don't x",
        ),
        ('<p>one<br/>two <a href="x y" id=3>three</a></p><!-- not this -->', "one two three"),
        ("&lt;b&gt;bold&lt;/b&gt;<style>p {color: red}</style>", "bold"),
        ("R&paralegal a<b and c>d <<oui>> awww.cute", "r paralegal a b and c d oui awww cute"),
    ],
)
def test_links_and_markup_leave_no_debris_and_take_no_words(text, words):
    assert tokenize(text) == words.split()


@pytest.mark.parametrize("language", LANGUAGES)
def test_function_words_are_short_lists_that_spare_words_of_substance(language):
    words = function_words(language)
    assert 150 < len(words) < 400
    assert all(word == fold(word) for word in words)
    substance = """state work home world right bill research problem interest system staat
        arbeit recht état travail pouvoir estado trabajo poder trabalho stato stati lavoro werk"""
    assert not words & set(substance.split())


def test_function_words_names_the_languages():
    with pytest.raises(ValueError, match=r"english, german.*'en'"):
        function_words("en")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_characters="<&(")), st.text("ab.' -"))
def test_a_space_separates_texts_completely(first, second):
    words = tokenize(f"{first} {second}")
    assert words == tokenize(first) + tokenize(second)
    assert all(word and word.split() == [word] and "\0" not in word for word in words)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("alS1-_.,'()/é", max_size=8))
def test_the_shortcuts_agree_with_the_full_pattern(chunk):
    # A closing guillemet is no part of any word, and rules out both shortcuts.
    assert tokenize(chunk) == tokenize(chunk + "»")


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text("abÉ中-.\0 \n\t\x1c\x85\xa0\u3000", max_size=20), min_size=1, max_size=6))
def test_texts_read_in_batches_have_the_words_of_each_alone(texts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numbering, "_BLOCK", 10)
        corpus, spellings = numbering.number_words(pd.DataFrame({"text": texts}), None, Cleaning())
    assert corpus.lengths.tolist() == [len(tokenize(text)) for text in texts]
    assert [spellings[word] for word in corpus.words] == tokenize(" ".join(texts))
