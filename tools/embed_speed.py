"""Compares remrag's embedding speed with ONNX Runtime's, in one run and on the same threads.

    pip install onnxruntime huggingface-hub numpy
    python tools/embed_speed.py [--threads N] [--rounds N]

The two take turns, and each keeps its best round. remrag's time includes
tokenizing and pooling. ONNX Runtime is given token ids, in batches that need no padding.
The lone text is embedded as a query is.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy  # type: ignore[import-not-found,unused-ignore]
import onnxruntime  # type: ignore[import-not-found,import-untyped,unused-ignore]
from huggingface_hub import hf_hub_download  # type: ignore[import-not-found,unused-ignore]

ROOT = Path(__file__).parent.parent
REPO = "Xenova/all-MiniLM-L6-v2"
FILES = {"fp32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
SHAPES = [(32, 32), (8, 256), (1, 16)]  # texts by tokens, as in BenchmarkEmbed
ROUND_SECONDS = 0.5


def open_session(precision: str, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(hf_hub_download(REPO, FILES[precision]), options)


def onnx_seconds(session: Any, shape: tuple[int, int]) -> float:
    ids = numpy.random.default_rng(1).integers(2000, 3000, shape)
    inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
    session.run(None, inputs)
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
        session.run(None, inputs)
        calls += 1
    return elapsed / calls


def remrag_seconds(binary: Path, name: str, threads: int) -> float:
    flags = ["-test.run=^$", f"-test.bench=^BenchmarkEmbed$/{name}$", f"-test.benchtime={ROUND_SECONDS}s"]
    env = os.environ | {"GOMAXPROCS": str(threads), "CI": "1"}  # CI turns a missing model into an error
    done = subprocess.run([binary, *flags], env=env, capture_output=True, text=True, check=False)
    match = re.search(r"([\d.]+) ns/op", done.stdout)
    if not match:
        raise SystemExit(f"the benchmark failed:\n{done.stdout}{done.stderr}")
    return float(match[1]) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder) / "embed.test"
        subprocess.run(["go", "test", "-c", "-o", binary, "./internal/model/embed"], cwd=ROOT, check=True)
        print(f"Tokens a second. Threads: {args.threads}. ONNX Runtime {onnxruntime.__version__}.\n")
        print("| Precision | Texts x tokens | remrag | ONNX Runtime | Ratio |\n|---|---|---|---|---|")
        for precision in FILES:
            session = open_session(precision, args.threads)
            for texts, tokens in SHAPES:
                ours = theirs = float("inf")
                for _ in range(args.rounds):
                    ours = min(ours, remrag_seconds(binary, f"{precision}/{texts}x{tokens}", args.threads))
                    theirs = min(theirs, onnx_seconds(session, (texts, tokens)))
                    time.sleep(0.2)  # lets ONNX Runtime's threads stop spinning
                speeds = f"{texts * tokens / ours:,.0f} | {texts * tokens / theirs:,.0f}"
                print(f"| {precision} | {texts} x {tokens} | {speeds} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
