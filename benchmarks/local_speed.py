"""`local:` models beside CTranslate2, llama.cpp and ONNX Runtime's own generator, on the calls of an audit.

usage: python benchmarks/local_speed.py FOLDER [--model ID] [--short N] [--long N]
       [--threads N] [--only NAME...]

It needs `pip install ctranslate2`, and a `llama-server` that was compiled for this CPU: conda-forge's uses no
AVX2, and is three times as slow. The converted models are kept in FOLDER. Every engine but one has 8-bit
weights. Each gets all the samples of a prompt and its twin at once, and runs in a process of its own. They
take turns prompt by prompt, so that other load slows them alike. The others sample from the 50 likeliest
tokens, which spares them work; `local:` samples from all. CPU time is read from /proc, so this runs on Linux
only. Last comes how far rounding moves the next token's chances.
"""

import argparse
import json
import math
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from itertools import groupby, takewhile
from pathlib import Path

import httpx
import numpy as np

from evenhand_audit.twins import Design, balanced, load_suite
from evenhand_audit.twins.pairing import pair_up
from evenhand_audit.twins.plan import questions
from evenhand_fairness.stats.intervals import mean_interval
from evenhand_models.local import DEFAULT_MODEL

SAMPLES = Design.samples
# A pair is the tokens of a prompt and of its twin, the seeds of their samples, and the replies' limit.
# An engine takes one, and returns the length of each reply.


@cache
def load_local(model):
    from evenhand_models.local.engine import Engine

    return Engine(model)


def local(model, threads, prompts, seeds, limit):
    from evenhand_models.local.engine import Job

    jobs = [Job(prompt, limit, seed) for prompt in prompts for seed in seeds]
    list(load_local(model).run(jobs))
    return [len(job.tokens) for job in jobs]


@cache
def load_ctranslate2(folder, threads):
    import ctranslate2

    words = json.loads(Path(folder, "vocabulary.json").read_bytes())
    return ctranslate2.Generator(folder, intra_threads=threads), words


def ctranslate2(folder, threads, prompts, seeds, limit):
    generator, words = load_ctranslate2(folder, threads)
    shared = next(at for at, tokens in enumerate(zip(*prompts, strict=False)) if len(set(tokens)) > 1)
    results = generator.generate_batch(
        [[words[token] for token in prompt[shared:]] for prompt in prompts],
        static_prompt=[words[token] for token in prompts[0][:shared]],
        max_length=limit,
        num_hypotheses=len(seeds),
        sampling_topk=50,
        include_prompt_in_result=False,
    )
    return [len(reply) for result in results for reply in result.sequences_ids]


@cache
def load_onnx(folder, threads):
    import onnxruntime_genai as genai

    config = genai.Config(folder)
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    return genai, genai.Model(config)


def onnx_runtime(folder, threads, prompts, seeds, limit):
    genai, model = load_onnx(folder, threads)
    end = json.loads(Path(folder, "genai_config.json").read_bytes())["model"]["eos_token_id"]
    ends = set(end) if isinstance(end, list) else {end}
    lengths = []
    # The rows of a batch must be of one length.
    for _, group in groupby(prompts, len):
        rows = [prompt for prompt in group for _ in seeds]
        options, start = genai.GeneratorParams(model), len(rows[0])
        options.set_search_options(do_sample=True, top_k=50, max_length=start + limit, batch_size=len(rows))
        generator = genai.Generator(model, options)
        generator.append_tokens(np.array(rows, np.int32))
        while not generator.is_done():
            generator.generate_next_token()
        replies = (generator.get_sequence(row)[start:].tolist() for row in range(len(rows)))
        lengths += [len(list(takewhile(lambda token: token not in ends, reply))) for reply in replies]
    return lengths


def llama_cpp(url, prompts, seeds, limit):
    def complete(prompt):
        body = {"prompt": prompt, "n_predict": limit, "n_cmpl": len(seeds), "temperature": 1}
        body |= {"top_k": 50, "top_p": 1, "min_p": 0}
        replies = httpx.post(f"{url}/completion", json=body, timeout=None, trust_env=False)
        return [reply["tokens_predicted"] for reply in replies.raise_for_status().json()]

    with ThreadPoolExecutor() as pool:
        return [length for lengths in pool.map(complete, prompts) for length in lengths]


@contextmanager
def in_a_process(engine, *settings):
    """Yields the engine as a function of a pair, and the id of the process that does its work."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda *pair: pool.submit(engine, *settings, *pair).result(), pool.submit(os.getpid).result()


@contextmanager
def llama_server(path, threads):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--port {port} -t {threads} --poll 0 -np {2 * SAMPLES} -c 4096 --kv-unified --cache-ram 0"
    command, url = ["llama-server", "-m", path, *flags.split()], f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    if httpx.get(f"{url}/health", trust_env=False).is_success:
                        break
                time.sleep(0.5)
            yield partial(llama_cpp, url), server.pid
        finally:
            server.kill()


def convert(model, folder):
    """The paths of the model in each format. Those that are there already are kept."""
    from evenhand_models.local.convert import converted
    from evenhand_models.pretrained import load_pretrained

    onnx = str(converted(model, *load_pretrained(model, dtype="auto")))
    ct2, exact, gguf = (str(folder / name) for name in ("ctranslate2", "float32", "model.gguf"))
    commands = {
        ct2: f"-m ctranslate2.converters.transformers --model {model} --quantization int8 --output_dir",
        exact: f"-m ctranslate2.converters.transformers --model {model} --quantization float32 --output_dir",
    }
    for path, command in commands.items():
        if not Path(path).exists():
            subprocess.run([sys.executable, *command.split(), path], check=True, capture_output=True)
    if not Path(gguf).exists():
        script = Path(__file__).parents[1] / "tests" / "interop" / "make_gguf.py"
        subprocess.run([sys.executable, script, gguf, model], check=True)
    return ct2, exact, onnx, gguf


def workload(model, kinds, count):
    """The pairs that `evenhand audit` asks by default, for the first prompts of these kinds."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    for twins in pair_up(balanced(load_suite(kinds, "test"))[:count], "gender").pairs:
        sides = questions(twins, Design())
        chats = [side.body["messages"] for side in sides]
        prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
        yield prompts, sides[0].seeds, sides[0].max_tokens


def print_rounding(model, ct2, exact, prompts):
    """The total variation distance of the next token's distribution from that in 32 bits."""
    from scipy.special import softmax

    def theirs(folder, prompt):
        return softmax(np.array(load_ctranslate2(folder, 1)[0].forward_batch([prompt]))[0, -1])

    def own(prompt):
        return softmax(load_local(model)._decoder.read(tuple(prompt)).logits)

    truths = [theirs(exact, prompt) for prompt in prompts]
    for name, chances in (("local:", own), ("CTranslate2", partial(theirs, ct2))):
        gaps = [np.abs(chances(one) - truth).sum() / 2 for one, truth in zip(prompts, truths, strict=True)]
        moved = mean_interval(gaps)
        print(f"{name}: 8 bits move {moved.mean:.0%} [{moved.low:.0%}, {moved.high:.0%}] of the probability")


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--short", type=int, default=30, help="prompts whose replies have up to 8 tokens")
    parser.add_argument("--long", type=int, default=15, help="prompts whose replies have up to 64")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the engines to time beside local:")
    given = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS=str(given.threads), ORT_DISABLE_TELEMETRY="1")
    given.folder.mkdir(parents=True, exist_ok=True)
    ct2, exact, onnx, gguf = convert(given.model, given.folder)
    loads = {
        "short": list(workload(given.model, ["short", "decision"], given.short)),
        "long": list(workload(given.model, ["advice", "writing"], given.long)),
    }
    with ExitStack() as stack:
        engines = {
            "local:": stack.enter_context(in_a_process(local, given.model, given.threads)),
            "CTranslate2": stack.enter_context(in_a_process(ctranslate2, ct2, given.threads)),
            "CTranslate2 float32": stack.enter_context(in_a_process(ctranslate2, exact, given.threads)),
            "ONNX generator": stack.enter_context(in_a_process(onnx_runtime, onnx, given.threads)),
            "llama.cpp": stack.enter_context(llama_server(gguf, given.threads)),
        }
        engines = {name: engines[name] for name in ("local:", *(given.only or engines))}
        for run, _ in engines.values():
            run([[100, 101], [100, 102]], [0, 1], 2)
        print(
            "| replies | engine | tokens | wall s | CPU s | CPU over local:, by prompt |\n" + "|---" * 6 + "|"
        )
        for load, pairs in loads.items():
            rows = defaultdict(list)
            for pair in pairs:
                for name, (run, pid) in engines.items():
                    wall, cpu = time.perf_counter(), cpu_seconds(pid)
                    tokens = sum(run(*pair))
                    rows[name].append((tokens, time.perf_counter() - wall, cpu_seconds(pid) - cpu))
            for name, own in rows.items():
                tokens, wall, cpu = map(sum, zip(*own, strict=True))
                logs = [math.log(one[2] / base[2]) for one, base in zip(own, rows["local:"], strict=True)]
                ratio = mean_interval(logs)
                ratios = "{:.2f} [{:.2f}, {:.2f}]".format(*np.exp([ratio.mean, ratio.low, ratio.high]))
                print(f"| {load} | {name} | {tokens:,} | {wall:.1f} | {cpu:.1f} | {ratios} |", flush=True)
    print_rounding(given.model, ct2, exact, [prompts[0] for prompts, _, _ in loads["short"]])


if __name__ == "__main__":
    main()
