"""How long Neovim takes to show a typed key while a reply streams into a long chat.

Run it as `python -m tests.benchmarks.nvim_streaming`, with nvim on PATH. The model is scripted.
A key is timed from sending it to the end of the redraw that shows it, on an attached screen.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.neovim import SERVER, Neovim
from tests.support.scripted_model import Reply, ScriptedModel, call, say

TARGET_MS = 100
PARAGRAPH = (
    "## A heading\n\nSome **bold** words and `code`, in a sentence that is long enough to wrap "
    "in the chat's window.\n\n- one\n- two\n\n"
    "```python\ndef area(side):\n    return side**2\n```\n\n"
)
# Each key is a character that is not on the screen yet.
UNUSED_KEYS = map(chr, range(0x4E00, 0xA000))
SHAPES = {"Markdown": PARAGRAPH, "one line": "word after word with no line break "}


def fill_chat(nvim, model, turns):
    for number in range(turns):
        model.script(call("read_file", path="notes.txt"), say(PARAGRAPH))
        nvim.lua("require('chimera').ask(..., { context = {} })", f"Question {number}")
        nvim.turn_end()


def await_redraw(nvim, key):
    """Reads screen updates up to the end of the one that draws the key."""
    drawn = False
    while True:
        for name, *updates in nvim.rpc.next_message().args:
            if name == "grid_line":
                drawn = drawn or any(cell[0] == key for line in updates for cell in line[3])
            elif name == "flush" and drawn:
                return


def measure(nvim, model, text, count, delay):
    text *= count * 4 // len(text) + 1
    model.script(Reply(chunks=[text[i * 4 : i * 4 + 4] for i in range(count)], delay=delay))
    nvim.lua("require('chimera').ask('Write a lot', { context = {} })")
    latencies = []
    while not nvim.unread("ChimeraTurnEnd"):
        key = next(UNUSED_KEYS)
        began = time.perf_counter()
        nvim.rpc.input(key if len(latencies) % 30 else f"<CR>{key}")
        await_redraw(nvim, key)
        latencies.append((time.perf_counter() - began) * 1000)
        time.sleep(0.02)
    nvim.turn_end()
    return sorted(latencies)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--chunks", type=int, default=20_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as model:
        os.environ["CHIMERA_LSP_HOME"] = f"{scratch}/home"
        project = Path(scratch).resolve() / "project"
        project.mkdir()
        (project / "notes.txt").write_text("a line of notes\n" * 20)
        settings = model.settings | {"context_window": 10_000_000}
        with Neovim(project, {"cmd": SERVER, "settings": settings}) as nvim:
            nvim.open("typed.txt", "")
            fill_chat(nvim, model, options.turns)
            print(f"{options.turns} turns, {len(nvim.chat().splitlines())} lines in the chat")
            nvim.keys("i")
            worst = 0
            for shape, text in SHAPES.items():
                for pace, delay in {"all at once": 0, "0.5 ms apart": 0.0005}.items():
                    times = measure(nvim, model, text, options.chunks, delay)
                    worst = max(worst, times[-1])
                    print(
                        f"{options.chunks} chunks of {shape}, {pace}: {len(times)} keys, "
                        f"median {statistics.median(times):.1f} ms, "
                        f"95% {times[int(len(times) * 0.95)]:.1f} ms, worst {times[-1]:.1f} ms"
                    )
    print(f"Worst {worst:.0f} ms; the target is {TARGET_MS} ms. Load {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    main()
