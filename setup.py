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
    install_requires=[
        "parlai==1.7.2",
        "setuptools<80",  # ParlAI imports pkg_resources.
        "pyarrow<21",  # Later ones need numpy 2, and ParlAI pins 1.23.
        "torch>=2.6,<2.14",
        "transformers>=4.35",
        "safetensors",
        "sacrebleu>=2.4,<3",
        "rouge-score",
        "scikit-learn",
        "scipy",
        "matplotlib",
        "jinja2",
        "requests",
        "tqdm",
        "zstandard",
    ],
    extras_require={
        "llm": ["openai"],
        "parquet": ["pyarrow"],
        "study": ["fastapi", "uvicorn", "python-multipart", "boto3", "krippendorff"],
        "test": ["pytest", "hypothesis", "httpx", "playwright"],
    },
)
