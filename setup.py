import re
import tempfile
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.search(r'__version__ = "(.+)"', (HERE / "parlai_empathy/__init__.py").read_text())[1]
REQUIREMENTS = re.findall(r"(?m)^[^#\s]+", (HERE / "requirements.txt").read_text())

# ParlAI's pins (numpy 1.23, fsspec 2022.2) resolve on Python 3.11 alone. These are the last
# releases that fit them: without the bounds pip searches back for minutes, and ends up compiling
# releases from 2021.
WITH_PARLAI = [
    "parlai==1.7.2",
    "datasets>=2.2.1",
    "huggingface-hub<0.18",
    "matplotlib<3.11",
    "onnx<1.18",
    "onnxruntime<1.24",
    "pandas<2.3",
    "pyarrow>=14,<21",
    "scikit-learn<1.8",
    "scipy<1.16",
    "tokenizers<0.16",
    "torch<2.14",
    "transformers<4.36",
]

# In a lasting build folder, the modules of an earlier version would stay and enter the wheel.
build_folder = tempfile.TemporaryDirectory()

setup(
    name="parlai_empathy",
    version=VERSION,
    description="Benchmarks, metrics and human studies for empathetic dialogue",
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
    # Prompts, templates and samples lie beside the code that reads them.
    package_data={"parlai_empathy": ["**/*"], "parlai_fb": ["opt_presets/**/*.opt"]},
    exclude_package_data={"parlai_empathy": ["*.pyc", "plugin/parlai_fb/*"]},
    options={"build": {"build_base": build_folder.name}},
    entry_points={"console_scripts": ["empathy = parlai_empathy.cli:main"]},
    install_requires=[*REQUIREMENTS, *(f'{name}; python_version < "3.12"' for name in WITH_PARLAI)],
    extras_require={
        "fuzz": ["atheris"],
        "faiss": ["faiss-cpu"],
        "ja": ["sacrebleu[ja]"],
        "ko": ["sacrebleu[ko]"],
        "llm": ["openai"],
        "lora": ["peft"],
        "parquet": ["pyarrow"],
        "study": ["fastapi", "uvicorn", "boto3"],
        "test": ["pytest", "hypothesis", "httpx", "playwright", "markdown-it-py", "krippendorff"],
        "video": ["av"],
    },
)
