"""The rows of the speed table, in its order."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Side:
    #: `module:function`, and how many things it is timed on.
    trial: str
    count: int
    #: Sides of one name share a process. With None, each timing has its own, and a peak memory.
    process: str | None = None
    #: torch's threads wait as they do without our package.
    spins: bool = False
    is_avx2: bool = False
    #: One other process keeps a core busy.
    is_busy: bool = False


@dataclass(frozen=True)
class Comparison:
    #: What `--only` calls it.
    group: str
    what: str
    ours: Side
    peer_name: str = ""
    peer: Side | None = None


#: The process that runs in the peers' own environment.
OPENVINO = "openvino"
_POOL_TEXTS = 2048
_OUR_POOL = Side("trials:our_pool", _POOL_TEXTS, "ours")
_OUR_INT8_POOL = replace(_OUR_POOL, trial="trials:our_int8_pool")
_OUR_LLM = Side("trials:our_llm", 8, "ours")
_SPINNING_LLM = replace(_OUR_LLM, process="peers", spins=True)
_POOL_PEERS = (
    ("ONNX Runtime", "onnx", "peers"),
    ("ONNX Runtime, a batch to each thread", "threaded_onnx", "peers"),
    ("sentence-transformers on OpenVINO", "openvino", OPENVINO),
)


def _pool_rows(group: str, is_avx2: bool) -> list[Comparison]:
    return [
        Comparison(
            group,
            f"Pool in {precision}{' with AVX2' if is_avx2 else ''}, replies",
            replace(ours, is_avx2=is_avx2),
            name,
            Side(f"peers:{trial}_{precision}", _POOL_TEXTS, process, True, is_avx2),
        )
        for precision, ours in (("float32", _OUR_POOL), ("int8", _OUR_INT8_POOL))
        for name, trial, process in _POOL_PEERS
    ]


def _apart(
    group: str, what: str, peer_name: str, ours: tuple[str, int], peer: tuple[str, int]
) -> Comparison:
    our_side = Side(f"trials:{ours[0]}", ours[1])
    peer_side = Side(f"trials:{peer[0]}", peer[1], spins=peer[0] != ours[0])
    return Comparison(group, what, our_side, peer_name, peer_side)


COMPARISONS = (
    *_pool_rows("pool", is_avx2=False),
    *_pool_rows("pool-avx2", is_avx2=True),
    Comparison(
        "pool-torch",
        "Pool in float32, replies",
        _OUR_POOL,
        "sentence-transformers on torch",
        Side("trials:peer_pool", _POOL_TEXTS, "peers", spins=True),
    ),
    Comparison(
        "busy",
        "Pool beside a busy process, replies",
        replace(_OUR_POOL, is_busy=True),
        "Ours when idle",
        _OUR_POOL,
    ),
    Comparison(
        "chat",
        "Seconds to a chat's first reply, with AVX2 and an empty cache",
        Side("trials:first_reply", 1, "ours", is_avx2=True),
    ),
    Comparison(
        "llm",
        "Local LLM, replies",
        _OUR_LLM,
        "transformers' generate",
        replace(_SPINNING_LLM, trial="peers:generate"),
    ),
    Comparison("llm", "Local LLM, replies", _OUR_LLM, "Ours with spinning threads", _SPINNING_LLM),
    Comparison(
        "llm-busy",
        "Local LLM beside a busy process, replies",
        replace(_OUR_LLM, is_busy=True),
        "Ours with spinning threads",
        replace(_SPINNING_LLM, is_busy=True),
    ),
    _apart(
        "ranking",
        "P@1,100, turns",
        "ParlAI's ranker",
        ("our_ranking", 5259),
        ("parlai_ranking", 20),
    ),
    _apart(
        "training",
        "Retriever training, examples",
        "sentence-transformers",
        ("our_training", 256),
        ("peer_training", 256),
    ),
    _apart(
        "generator",
        "Generator training, examples",
        "ParlAI's generator",
        ("our_generator_training", 96),
        ("parlai_generator_training", 96),
    ),
    _apart(
        "decoding",
        "Decoding, replies",
        "ParlAI's generator",
        ("our_decoding", 128),
        ("parlai_decoding", 128),
    ),
    _apart(
        "start",
        "A stock command, runs",
        "Without us",
        ("start_with_us", 5),
        ("start_without_us", 5),
    ),
    _apart(
        "scale",
        "Ten times the data, conversations",
        "Ours on a tenth",
        ("conversations", 1500),
        ("conversations", 150),
    ),
)
GROUPS = tuple(dict.fromkeys(comparison.group for comparison in COMPARISONS))
