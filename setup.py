import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.search(r'__version__ = "(.+)"', (HERE / "parlai_empathy/__init__.py").read_text())[1]

setup(
    name="parlai_empathy",
    version=VERSION,
    description="The EmpatheticDialogues benchmark as a ParlAI plugin",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    # ParlAI has no entry points, but it imports a top-level parlai_fb where there is one.
    packages=[
        *find_packages(include=["parlai_empathy*"], exclude=["*.parlai_fb*"]),
        *find_packages("parlai_empathy/plugin", include=["parlai_fb*"]),
    ],
    package_dir={
        "parlai_empathy": "parlai_empathy",
        "parlai_fb": "parlai_empathy/plugin/parlai_fb",
    },
    package_data={
        "": ["py.typed", "sample/*", "templates/*", "static/*", "prompts/*", "opt_presets/**/*.opt"]
    },
    entry_points={"console_scripts": ["empathy = parlai_empathy.cli:main"]},
    install_requires=[
        "parlai==1.7.2",
        "setuptools<80",  # ParlAI imports pkg_resources.
        "torch>=2.6,<2.14",
        # The last releases that fit ParlAI's pins (numpy 1.23, fsspec 2022.2). Without these
        # bounds pip searches back for minutes, and ends up compiling releases from 2021.
        "datasets>=2.2.1",
        "huggingface-hub<0.18",
        "matplotlib<3.11",
        "pandas<2.3",
        "pyarrow>=14,<21",
        "scikit-learn>=1.3,<1.8",
        "scipy<1.16",
        "tokenizers<0.16",
        "transformers>=4.35,<4.36",
        "safetensors",
        "sacrebleu>=2.4,<3",
        "rouge-score",
        "filelock",
        "glin-profanity>=4.1,<5",
        "jinja2",
        "nltk",
        "numpy",
        "pooch",
        "regex",
        "requests",
        "tabulate[widechars]>=0.10",
        "tqdm",
        "xopen>=2.1",
    ],
    extras_require={
        "fuzz": ["atheris"],
        "faiss": ["faiss-cpu"],
        "ja": ["sacrebleu[ja]"],
        "ko": ["sacrebleu[ko]"],
        "llm": ["openai"],
        "parquet": ["pyarrow"],
        "study": ["fastapi", "uvicorn", "boto3"],
        "test": ["pytest", "hypothesis", "httpx", "playwright", "markdown-it-py", "krippendorff"],
        "video": ["av"],
    },
)
