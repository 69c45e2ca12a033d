"""Where each public set of ratings is found. The first of a set's files tells it from the others.

A set has no download where the files that we read were derived from the authors' own.
"""

from parlai_empathy.corpora import epitome
from parlai_empathy.corpora.files.published import PublishedFiles, on_github, without_download

_KUMAR = (
    "aakriti1kumar/replication-data-and-code-when-LLMs-reliable-empathic-communication/"
    "713458108e28897fccf136a6337296b5199cb617"
)
_GRADE = "li3cmz/GRADE/c6cec028e1b4495a388f1c181b10221e4d0c5955/evaluation"
_ESCONV_CITATION = "Liu et al., Towards Emotional Support Dialog Systems, ACL 2021"
_UNLICENSED = "none stated; the text is ED's, CC BY-NC 4.0"

PUBLIC_SETS = {
    "ieval": PublishedFiles(
        "human_ratings/ieval",
        on_github(
            "Sea94/ieval/bc98053e8ba6acf69ae154209192e44326dd47c0",
            {"ieval_data.json": "bdc977804ffc526398d3fdc220d64ca580cdb1941f09a60ba09e1f72739a083a"},
        ),
        licence="CC BY 4.0; ED's text is CC BY-NC 4.0",
        citation="Svikhnushina, Filippova and Pu, iEval, SIGDIAL 2022",
    ),
    "grade": PublishedFiles(
        "human_ratings/grade",
        on_github(
            f"{_GRADE}/human_score",
            {
                "human_judgement.json": (
                    "442ff57e0b980ebf820528e952b3e0722eed31fc97debeb88b61ea72efedc83b"
                ),
            },
        )
        | on_github(
            f"{_GRADE}/eval_data",
            {
                "empatheticdialogues/transformer_generator/human_ref.txt": (
                    "b2c7347523ad2c2cc1abbb07f6008e1ae436c18ee81be0ac07ee5d859df24b00"
                ),
                "empatheticdialogues/transformer_ranker/human_ref.txt": (
                    "b2c7347523ad2c2cc1abbb07f6008e1ae436c18ee81be0ac07ee5d859df24b00"
                ),
            },
        ),
        licence=_UNLICENSED,
        citation="Huang, Ye, Qin, Lin and Liang, GRADE, EMNLP 2020",
    ),
    "expert_crowd_llm": PublishedFiles(
        "human_ratings/expert_crowd_llm",
        on_github(
            f"{_KUMAR}/annotations/empatheticdialogues",
            {
                "expert1_ratings.csv": (
                    "b663a798555ea6acfb15b045099bc65786bf2dad78d663e6dd685adb0f3cd7b7"
                ),
                "expert2_ratings.csv": (
                    "d5b9a881c5114dcefb44246e611358c48b46072f2575d22d85c69ea25e880b1f"
                ),
                "expert3_ratings.csv": (
                    "71d19cf46c984d6a5e1897f6ed17219ac8885e521af26d9d987be9b9a4e014a2"
                ),
                "claude_ratings.csv": (
                    "403ed01c78099d47a404d8777cdf30572d2490222274609919b5ce1a943eb8e8"
                ),
                "crowd_ratings.csv": (
                    "5ea7c6df85f58ba3a4a984a6268a3b0a15e62a7d67532350636a058fd1c9d140"
                ),
                "gemini_ratings.csv": (
                    "f540d931d9222a0a0ce5633a01eb35843807dabd0cac589bf28f003b183ad68d"
                ),
                "gpt_ratings.csv": (
                    "4af145193396c3e478558f949a3a269522332afa21630577ed499449e1857d63"
                ),
            },
        )
        | on_github(
            f"{_KUMAR}/original_data",
            {
                "sample_empatheticdialogues.csv": (
                    "155e30ed8d73b9960c08f554d54e6970369a8f0cfbbd46377bac933a564b08f3"
                ),
            },
        ),
        licence="MIT; the text is ED's, CC BY-NC 4.0",
        citation=epitome.EXPERT_FILES.citation,
    ),
    "gpt4_vs_human": PublishedFiles(
        "human_ratings/gpt4_vs_human",
        without_download(["ratings.csv"]),
        licence=_UNLICENSED,
        citation="Welivita and Pu, Is ChatGPT More Empathetic than Humans?, 2024",
    ),
    "duo": PublishedFiles(
        "human_ratings/duo",
        without_download(["ed_en.jsonl"]),
        licence="CC BY-NC 4.0",
        citation=(
            "Numaya, Moriya, Sato, Akama and Suzuki, How Stylistic Similarity Shapes Preferences "
            "in Dialogue Dataset with User and Third Party Evaluations, SIGDIAL 2025"
        ),
    ),
    "esconv_feedback": PublishedFiles(
        "human_ratings/esconv_feedback",
        without_download(["feedback.csv"]),
        licence="CC BY-NC 4.0",
        citation=_ESCONV_CITATION,
    ),
    "esconv_failed": PublishedFiles(
        "human_ratings/esconv_feedback",
        on_github(
            "thu-coai/Emotional-Support-Conversation/f262d062ad74cb39b17ea476facc81568ddcba24",
            {
                "FailedESConv.json": (
                    "d21bad5409d88ecbca18abfee26a8c188d09c34b03962cb53a4c30d8de95b279"
                ),
            },
        ),
        licence="CC BY-NC 4.0",
        citation=_ESCONV_CITATION,
    ),
    "empathetic_exchanges": PublishedFiles(
        "human_ratings/empathetic_exchanges",
        without_download(["exchanges.csv"]),
        licence=_UNLICENSED,
        citation="Montiel-Vázquez et al., EmpatheticExchanges, IEEE Access 2024",
    ),
}
