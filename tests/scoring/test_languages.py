"""Text in any script is scored by its words. The sentences here are model-written."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.protocols import PROTOCOLS
from parlai_empathy.metrics.replies import reply_stats, summarise
from parlai_empathy.scoring import compare, score

#: A reply and its reference.
PAIRS = {
    "ar": ("يؤسفني أن أسمع ذلك عن قطتك", "يؤسفني أن أسمع ذلك يا صديقي"),
    "de": ("Das tut mir sehr leid für dich.", "Das tut mir sehr weh, schöne Grüße."),
    "hi": ("यह सुनकर मुझे बहुत दुख हुआ", "यह सुनकर मुझे बहुत खुशी हुई"),
    "ja": ("それは本当に残念でしたね。", "それは本当に残念です。"),
    "ko": ("그 소식을 들으니 정말 마음이 아프네요.", "그 소식을 들으니 정말 기쁘네요."),
    "ru": ("Мне очень жаль это слышать, друг.", "Мне очень жаль это видеть."),
    "th": ("เสียใจด้วยนะที่ได้ยินแบบนั้น", "ดีใจด้วยนะที่ได้ยินแบบนั้น"),
    "zh": ("听说你的猫病了，我很难过。", "听说你的猫好了，我很高兴。"),
}
#: Latin, Greek, Cyrillic, Hebrew, Arabic, Indic, Thai, Burmese, Ethiopic, Khmer, kana, Han,
#: Hangul and emoji; then all of Unicode.
BLOCKS = (
    *((0x21, 0x24F), (0x370, 0x3FF), (0x400, 0x4FF), (0x590, 0x5FF), (0x600, 0x6FF)),
    *((0x900, 0xDFF), (0xE00, 0xE7F), (0x1000, 0x109F), (0x1200, 0x137F), (0x1780, 0x17FF)),
    *((0x3040, 0x30FF), (0x4E00, 0x9FFF), (0xAC00, 0xD7A3), (0x1F600, 0x1F64F), (0x21, 0x10FFFF)),
)


def words_of(block, categories=("L", "M", "N", "P", "S")):
    letters = st.characters(min_codepoint=block[0], max_codepoint=block[1], categories=categories)
    return st.text(letters, min_size=1, max_size=6)


def figures(reply, reference, **options):
    scores = score([reply], references=[reference], resamples=100, **options)
    return {key: estimate.value for key, estimate in scores.figures.items()}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@given(data=st.data())
def test_any_text_in_any_script_scores_100_against_itself(protocol, data):
    block = data.draw(st.sampled_from(BLOCKS))
    # Corpus BLEU-4 needs four tokens, and `moel` drops double quote marks.
    word = words_of(block).filter(lambda text: text.strip('"'))
    text = " ".join(data.draw(st.lists(word, min_size=4, max_size=8)))
    scored = figures(text, text, protocol=protocol)
    for key in ("avg_bleu", "sent_bleu", "rouge_l_f"):
        assert scored[key] == pytest.approx(100)


@given(data=st.data())
def test_words_with_no_letter_in_common_never_match(data):
    block = data.draw(st.sampled_from(BLOCKS[:-2]))
    first, second = (data.draw(words_of(block, ["L"])) for _ in range(2))
    letters = [set(unicodedata.normalize("NFC", word).lower()) for word in (first, second)]
    scored = summarise([reply_stats(first, [second])])
    assert letters[0] & letters[1] or scored["rouge_l_f"] == scored["corpus_bleu_1"] == 0


@pytest.mark.parametrize("language", PAIRS)
def test_a_sentence_is_several_words_with_or_without_its_language(language):
    text = PAIRS[language][0]
    for options in ({}, {"language": language}):
        scored = figures(text, text, **options)
        assert [scored["avg_bleu"], scored["rouge_l_f"]] == pytest.approx([100, 100])
        assert scored["mean_length"] >= 5


@pytest.mark.parametrize("language", ["ar", "de", "hi", "ja", "ko", "ru", "zh"])
def test_a_language_gives_sacrebleus_figure_for_it(language):
    reply, reference = PAIRS[language]
    bleu = BLEU(lowercase=True, smooth_method="none", trg_lang=language)
    expected = bleu.corpus_score([reply], [[reference]]).score
    assert 0 < expected < 100
    assert figures(reply, reference, language=language)["corpus_bleu_4"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("reply", "reference", "expected"),
    [
        ("Мне 5 лет", "У него 5 собак и кот", 200 / 9),
        ("sí", "sé", 0),
        ("दिल", "दाल", 0),
        ("😀", "😢", 0),
        ("Qué día más difícil", unicodedata.normalize("NFD", "Qué día más difícil"), 100),
    ],
)
def test_rouge_counts_whole_words(reply, reference, expected):
    assert figures(reply, reference)["rouge_l_f"] == pytest.approx(expected)


@given(*[st.text("abAB19 _'.,-", max_size=30).map("a {}".format)] * 2)
def test_ascii_text_gets_rouge_scores_own_figure(reply, reference):
    expected = 100 * RougeScorer(["rougeL"]).score(reference, reply)["rougeL"].fmeasure
    assert reply_stats(reply, [reference]).rouge_l == pytest.approx(expected)


def test_the_language_is_signed_and_bars_a_comparison(tmp_path):
    reply, reference = PAIRS["ja"]
    score([reply], references=[reference]).save(plain := tmp_path / "plain.json")
    score([reply], references=[reference], language="JA-jp").save(named := tmp_path / "named.json")
    signature = score(named).signature
    assert signature["language"] == "ja" and "tok:ja-mecab" in signature["metrics"]
    with pytest.raises(EmpathyError, match="not comparable: metrics"):
        compare([plain, named])
    with pytest.raises(EmpathyError, match="--language jp: not a two-letter ISO"):
        figures(reply, reference, language="jp")


def test_what_knows_english_only_says_so():
    reply, reference = PAIRS["zh"]
    references = [{"reference": reference, "emotion": "sad"}]
    scores = score([reply], references=references, protocol="paper")
    assert "tone_clash_share" not in scores.figures
    assert "its detector knows English only" in str(scores)
    assert "--protocol paper is for English only" in str(scores)
    with pytest.raises(EmpathyError, match="written for English"):
        score([reply], references=references, protocol="moel", language="zh")


def test_tokenised_spanish_is_mended_and_gets_no_english_advice():
    reply, reference = "lo siento . ¿ estás bien ahora ?", "Lo siento. ¿Estás bien ahora?"
    scores = score([reply], references=[reference], language="es")
    assert scores.figures["avg_bleu"].value == pytest.approx(100)
    assert "moel" not in " ".join(scores.notes)
