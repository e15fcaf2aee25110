import { visible } from "../../src/shared/labels";
import type { ChatEvent, ToolStatus } from "../../src/shared/protocol";
import { block, element } from "../dom";

const LIVE_OUTPUT_CHARS = 8000;
const OUTCOMES = { ok: "", error: "failed", denied: "denied", cancelled: "stopped" };

/** A call's arguments, with strings as they are and not as JSON escapes. */
export function describeArguments(toolArgs: Record<string, unknown>): string {
  return Object.entries(toolArgs)
    .map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join("\n");
}

/** One foldable row. It unfolds while a command prints, and folds again if that succeeds. */
export class ToolCall {
  readonly node: HTMLDetailsElement;
  private readonly outcome = element("span", { className: "outcome" });
  private readonly children = block("children");
  private readonly output = element("pre");
  private live = "";
  private toggledByUser = false;

  constructor({ title, toolName, toolArgs }: ChatEvent & { type: "toolBegin" }) {
    const summary = element(
      "summary",
      { onclick: () => (this.toggledByUser = true) },
      element("span", { className: "title" }, title || toolName),
      this.outcome,
    );
    this.node = element(
      "details",
      { className: "tool running" },
      summary,
      element("pre", { className: "arguments" }, describeArguments(toolArgs)),
      this.children,
      block("output", this.output),
    );
  }

  /** Adds a call that this one's subagent made. */
  adopt(call: ToolCall): void {
    this.children.append(call.node);
    this.unfold(true);
  }

  print(text: string): void {
    this.live = (this.live + text).slice(-LIVE_OUTPUT_CHARS);
    this.output.textContent = visible(this.live);
    this.unfold(true);
  }

  end(status: ToolStatus, result = this.live): void {
    this.node.className = `tool ${status}`;
    this.outcome.textContent = OUTCOMES[status];
    this.output.textContent = visible(result);
    if (status === "ok") this.unfold(false);
  }

  private unfold(open: boolean): void {
    if (!this.toggledByUser) this.node.open = open;
  }
}
