import { counted, visible } from "../../src/shared/labels";
import type { EventOf, ToolStatus } from "../../src/shared/protocol";
import { block, element } from "../dom";
import { linkPlaces } from "../links";

const LIVE_OUTPUT_CHARS = 8000;

/** A call's arguments, with strings as they are and not as JSON escapes. */
export function describeArguments(toolArgs: Record<string, unknown>): string {
  return Object.entries(toolArgs)
    .map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join("\n");
}

/** One foldable row. It unfolds while a command prints, and folds again if that succeeds. */
export class ToolCall {
  readonly node: HTMLDetailsElement;
  private readonly title = element("span", { className: "title" });
  private readonly progress = block("progress");
  private readonly children = block("children");
  private readonly output = element("pre");
  private live = "";
  private adopted = 0;
  private toggledByUser = false;

  constructor(private readonly call: EventOf<"toolBegin">) {
    const onclick = (event: Event): void => {
      this.toggledByUser ||= !event.defaultPrevented;
    };
    this.node = element(
      "details",
      { className: "tool running" },
      element("summary", { onclick }, this.title, this.progress),
      element("pre", { className: "arguments" }, describeArguments(call.toolArgs)),
      this.children,
      block("output", this.output),
    );
    const { path } = call.toolArgs;
    this.node.dataset.read = typeof path === "string" ? path : call.callId;
    this.showTitle(call.doing || call.title || call.toolName);
  }

  /** Adds a call that this one's subagent made. The latest shows while the row stays folded. */
  adopt(child: ToolCall): void {
    this.children.append(child.node);
    this.progress.textContent = `${counted(++this.adopted, "call")} · ${child.title.textContent}`;
  }

  print(text: string): void {
    this.live = (this.live + text).slice(-LIVE_OUTPUT_CHARS);
    this.output.textContent = visible(this.live);
    this.unfold(true);
  }

  end(status: ToolStatus, result = this.live, summary = ""): void {
    this.node.className = `tool ${status}`;
    this.progress.remove();
    if (summary) this.showTitle(summary);
    this.output.textContent = visible(result);
    if (status === "ok") this.unfold(false);
    // Most output is never looked at, so its paths are looked up only when it is.
    const link = (): void => linkPlaces(this.output);
    if (this.node.open) link();
    else this.node.addEventListener("toggle", link, { once: true });
    if (status === "ok" && this.call.kind === "read") foldReads(this.node);
  }

  private showTitle(title: string): void {
    this.title.textContent = this.title.title = visible(title);
    linkPlaces(this.title);
  }

  private unfold(open: boolean): void {
    if (!this.toggledByUser) this.node.open = open;
  }
}

/** Joins a finished read with the finished reads on either side, as "Read 3 files". */
function foldReads(row: HTMLElement): void {
  row.classList.add("read");
  const run = [row.previousElementSibling, row, row.nextElementSibling].flatMap((each) =>
    each?.matches(".read, .reads") ? [each] : [],
  );
  if (run.length < 2) return;
  const reads = run.flatMap((each) =>
    each.matches(".reads") ? [...each.querySelectorAll(".read")] : [each],
  );
  const files = new Set(reads.map((each) => each.getAttribute("data-read")));
  const title = element("span", { className: "title" }, `Read ${counted(files.size, "file")}`);
  const open = run.some((each) => each.hasAttribute("open"));
  const group = element("details", { className: "tool ok reads", open });
  row.before(group);
  for (const each of run) each.remove();
  group.append(element("summary", {}, title), block("children", ...reads));
}
