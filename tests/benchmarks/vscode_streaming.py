"""How fast VS Code answers keys while 20,000 chunks stream into a 200-turn chat.

Run as `python -m tests.benchmarks.vscode_streaming`, with code-server and chromium on PATH.
A key's time runs from the browser receiving it to the end of the next frame.
"""

import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.e2e.vscode.installation import Installation
from tests.e2e.vscode.window import Window, browser
from tests.support.scripted_model import Reply, ScriptedModel, say

TURNS = 200
CHUNKS = 20_000
CHUNK_SECONDS = 0.001
KEY_GAP_MS = 80
IDLE_KEYS = 100

EARLIER_ANSWER = "A **short** answer.\n\n- one\n- two\n\n```python\ndef f(x):\n    return x\n```\n"
SHAPES = {
    "prose": ["`end`.\n\n" if i % 60 == 59 else "word " for i in range(CHUNKS)],
    "one code block": ["```js\n", *("1;\n" if i % 8 == 7 else "a + " for i in range(CHUNKS - 1))],
}

TIME_KEYS = """(node) => {
  window.keyTimes = [];
  window.timeKey ??= ({ timeStamp }) => requestAnimationFrame(() => {
    const afterFrame = new MessageChannel();
    afterFrame.port1.onmessage = () => keyTimes.push(performance.now() - timeStamp);
    afterFrame.port2.postMessage(null);
  });
  window.addEventListener("keydown", timeKey, true);
}"""


def type_while(window, place, going_on):
    place.click()
    place.evaluate(TIME_KEYS)
    keys = 0
    while going_on(keys):
        window.keyboard.type("some words", delay=KEY_GAP_MS)
        keys += 10
    return place.evaluate("() => keyTimes")


def report(where, during, times):
    median, p99 = (
        statistics.median(times),
        statistics.quantiles(times, n=100, method="inclusive")[-1],
    )
    print(f"{where:8}{during:16}{len(times):6}{median:8.0f}{p99:8.0f}{max(times):8.0f}", flush=True)


def measure(window, model):
    window.command("Chimera: Open Chat")
    window.trust()
    window.open("typing.txt", "")
    answers = window.transcript.locator(".answer")
    for turn in range(1, TURNS + 1):
        model.script(say(EARLIER_ANSWER))
        window.send(f"Question {turn}")
        expect(answers).to_have_count(turn)
        expect(window.stop).to_be_hidden()

    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; times in ms")
    print(f"{'keys in':8}{'streaming':16}{'keys':>6}{'median':>8}{'p99':>8}{'worst':>8}")
    for where, place in (("editor", window.editor("typing.txt")), ("chat", window.prompt)):
        report(where, "nothing", type_while(window, place, lambda keys: keys < IDLE_KEYS))
        for shape, chunks in SHAPES.items():
            model.script(Reply(chunks=chunks, delay=CHUNK_SECONDS))
            window.send("Say a lot")
            expect(window.stop).to_be_visible()
            report(where, shape, type_while(window, place, lambda _: window.stop.is_visible()))
            assert len(answers.last.text_content()) > 3 * CHUNKS, "the reply was not drawn"


def main():
    code_server, chromium = shutil.which("code-server"), shutil.which("chromium")
    if not (code_server and chromium):
        sys.exit("This needs code-server and chromium on PATH.")
    with tempfile.TemporaryDirectory(prefix="vscode-") as folder, ScriptedModel() as model:
        installation = Installation(Path(folder).resolve(), code_server)
        installation.install()
        installation.configure(model.settings | {"context_window": 10_000_000})
        project = installation.folder / "project"
        project.mkdir()
        with installation.serve() as address, browser(chromium) as context:
            measure(Window(context, address, installation, project), model)


if __name__ == "__main__":
    main()
