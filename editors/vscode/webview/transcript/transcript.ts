import type { ChatEvent } from "../../src/shared/protocol";
import { block, button, commandButton, element, post } from "../dom";
import { MarkdownStream } from "../markdown";
import { ToolCall } from "./toolCall";

const AT_END_PIXELS = 24;
const ENDINGS = {
  completed: "",
  cancelled: "Stopped.",
  failed: "The turn failed.",
  limit: "The turn reached a limit.",
};

/** The conversation. Events only ever append to it. */
export class Transcript {
  private readonly turns = block("turns");
  readonly node = element(
    "main",
    { role: "log", ariaLabel: "Conversation", tabIndex: 0 },
    this.turns,
  );
  private turn?: HTMLElement;
  private stream?: { type: string; markdown: MarkdownStream };
  private readonly calls = new Map<string, ToolCall>();
  private undo?: HTMLElement;
  private following = true;

  constructor() {
    // Reading every streamed word aloud would drown a screen reader.
    this.node.ariaLive = "off";
    let top = 0;
    this.node.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.node;
      if (scrollHeight - scrollTop - clientHeight < AT_END_PIXELS) this.following = true;
      else if (scrollTop < top) this.following = false;
      top = scrollTop;
    });
    // Unfolding something is a wish to read it, not to be carried past it.
    this.node.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary")) this.following = false;
    });
    const observer = new ResizeObserver(() => {
      if (this.following) this.node.scrollTop = this.node.scrollHeight;
    });
    observer.observe(this.turns);
    observer.observe(this.node);
  }

  clear(): void {
    this.endStream();
    this.turns.replaceChildren();
    this.calls.clear();
    this.turn = undefined;
    this.following = true;
  }

  /** Closes what was under way, as when the server is gone. */
  interrupt(): void {
    this.endStream();
    for (const call of this.calls.values()) call.end("cancelled");
    this.calls.clear();
  }

  add(event: ChatEvent): void {
    switch (event.type) {
      case "turnBegin":
      case "promptJoined":
        this.turn = undefined;
        this.following = true;
        this.append(block("prompt", event.prompt));
        break;
      case "stepBegin":
        this.endStream();
        break;
      case "textDelta":
      case "thinkingDelta":
        if (event.text) this.streamFor(event.type).append(event.text);
        break;
      case "toolBegin": {
        const call = new ToolCall(event);
        const parent = this.calls.get(event.parentCallId ?? "");
        if (parent) parent.adopt(call);
        else this.append(call.node);
        this.calls.set(event.callId, call);
        break;
      }
      case "toolOutput":
        this.calls.get(event.callId)?.print(event.text);
        break;
      case "toolEnd":
        this.calls.get(event.callId)?.end(event.status, event.result);
        this.calls.delete(event.callId);
        break;
      case "notice": {
        // A notice can come in mid-sentence, and must not cut the Markdown in two.
        const notice = block(`notice ${event.level}`, event.text);
        this.currentTurn().append(notice);
        break;
      }
      case "turnEnd":
        this.endTurn(event);
        break;
    }
  }

  private endTurn({ status, error, changedFiles }: ChatEvent & { type: "turnEnd" }): void {
    this.interrupt();
    if (status !== "completed") {
      const level = { cancelled: "info", limit: "warning", failed: "error" }[status];
      this.append(block(`notice ${level}`, (status !== "cancelled" && error) || ENDINGS[status]));
    }
    if (changedFiles.length === 0) return;
    // Undo takes back the latest turn, so only that one offers it.
    this.undo?.remove();
    const undo = (this.undo = commandButton("Undo", "undo", "link undo"));
    undo.addEventListener("click", () => undo.remove());
    this.append(block("changed", "Changed", ...changedFiles.map(fileLink), undo));
  }

  private streamFor(type: "textDelta" | "thinkingDelta"): MarkdownStream {
    if (this.stream?.type === type) return this.stream.markdown;
    const markdown = new MarkdownStream();
    this.append(
      type === "textDelta"
        ? block("answer", markdown.node)
        : element(
            "details",
            { className: "thinking" },
            element("summary", {}, "Thinking"),
            markdown.node,
          ),
    );
    this.stream = { type, markdown };
    return markdown;
  }

  endStream(): void {
    this.stream?.markdown.finish();
    this.stream = undefined;
  }

  private append(node: HTMLElement): void {
    this.endStream();
    this.currentTurn().append(node);
  }

  private currentTurn(): HTMLElement {
    return (this.turn ??= this.turns.appendChild(element("section", { className: "turn" })));
  }
}

function fileLink(path: string): HTMLElement {
  const link = button(path.replace(/.*\//, ""), () => post({ type: "openFile", path }), "link");
  link.title = path;
  return link;
}
