"""Find the video or frames of a person's script, and sample it for a vision model."""

import base64
import functools
import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from parlai_empathy.corpora.files.cells import number_order
from parlai_empathy.errors import EmpathyError, first_line, import_extra
from parlai_empathy.files import file_sha256, fingerprint

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
LONGEST_SIDE = 768


def find_footage(folder: Path, script_id: str) -> Path:
    """`ID.mp4`, or else the folder `ID` with images in it."""
    if not folder.is_dir():
        raise EmpathyError(f"--videos {folder}: no such folder")
    for path in sorted(folder.iterdir()):
        if path.stem == script_id and path.suffix.lower() in VIDEO_SUFFIXES:
            return path
    if _image_files(folder / script_id):
        return folder / script_id
    raise EmpathyError(
        f"--videos {folder}: has neither {script_id}.mp4 nor a folder {script_id} of images"
    )


def footage_hash(paths: Sequence[Path]) -> str:
    return fingerprint([list(map(file_sha256, _image_files(path) or [path])) for path in paths])


def _image_files(folder: Path) -> list[Path]:
    """At any depth, as VirtualHome nests them, and with 2.png before 10.png."""
    paths = folder.rglob("[!.]*") if folder.is_dir() else ()
    images = (path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(images, key=lambda path: number_order(path.as_posix()))


def spread(total: int, count: int) -> list[int]:
    """The middle of each of `count` equal parts."""
    count = min(count, total)
    return [(2 * part + 1) * total // (2 * count) for part in range(count)]


def sample_frames(path: Path, count: int) -> tuple[str, ...]:
    """JPEG images as data addresses, in the order of time."""
    return _sampled(path, count, path.stat().st_mtime_ns)


# Many items share one video.
@functools.lru_cache(maxsize=32)
def _sampled(path: Path, count: int, _changed: int) -> tuple[str, ...]:
    if not path.is_dir():
        return tuple(map(_data_address, _video_frames(path, count)))
    files = _image_files(path)
    return tuple(_data_address(_read_image(files[n])) for n in spread(len(files), count))


def _read_image(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            return image.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise EmpathyError(f"{path}: not a whole image ({first_line(error)})") from error


def _video_frames(path: Path, count: int) -> list[Image.Image]:
    av = import_extra("av", "video")
    try:
        # Not every container says how many frames it has, and they would not all fit in memory.
        with av.open(str(path)) as video:
            total = sum(1 for _ in video.decode(video=0))
        wanted = set(spread(total, count))
        with av.open(str(path)) as video:
            frames = [f.to_image() for n, f in enumerate(video.decode(video=0)) if n in wanted]
    except (av.FFmpegError, IndexError) as error:
        raise EmpathyError(f"{path}: not a whole video ({first_line(error)})") from error
    if not frames:
        raise EmpathyError(f"{path}: has no frames")
    return frames


def _data_address(image: Image.Image) -> str:
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    written = io.BytesIO()
    image.save(written, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(written.getvalue()).decode()}"
