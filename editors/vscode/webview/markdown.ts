import highlighter from "highlight.js/lib/common";
import MarkdownIt from "markdown-it";
import { visible } from "../src/shared/labels";
import { block, button, element, post } from "./dom";
import { linkPlaces } from "./links";

const REDRAW_MS = 40;
// An unfinished block longer than this is appended to as plain text until it ends.
const LONG_BLOCK_CHARS = 4000;
const HIGHLIGHT_CHARS = 20_000;

// A reference definition would hide its line, and an image would fetch an address.
const parser = new MarkdownIt({ html: false, breaks: true }).disable(["image", "reference"]);
parser.validateLink = (address) => /^https?:\/\//i.test(address);
// A model means `__init__.py` far more often than bold.
parser.inline.ruler.before("emphasis", "dunder", (state, silent) => {
  if (!state.src.startsWith("__", state.pos)) return false;
  if (!silent) state.pending += "__";
  state.pos += 2;
  return true;
});

/** `inert` is for what will be drawn again in a moment, and for code that is only to be read. */
export function renderMarkdown(source: string, inert?: "inert"): DocumentFragment {
  const template = element("template");
  const tokens = parser.parse(source, {});
  // With `html: false` the parser escapes every tag in the source.
  template.innerHTML = visible(parser.renderer.render(tokens, parser.options, {}));
  const { content } = template;
  for (const link of content.querySelectorAll("a")) link.title = link.href;
  if (inert) return content;
  // The page spells out hidden characters, so the exact code is taken from the source.
  const exact = tokens.filter(({ type }) => type === "fence" || type === "code_block");
  content.querySelectorAll("pre > code").forEach((shown, index) => {
    finishCode(shown, exact[index]?.content ?? "");
  });
  linkPlaces(content);
  return content;
}

function finishCode(shown: Element, code: string): void {
  const language = shown.className.replace("language-", "");
  if (code.length <= HIGHLIGHT_CHARS && highlighter.getLanguage(language)) {
    shown.innerHTML = highlighter.highlight(shown.textContent, { language }).value;
  }
  const copy = button("Copy", () => void navigator.clipboard.writeText(code));
  const insert = button("Insert", () => post({ type: "insertCode", code, language }));
  const apply = button("Apply", () => post({ type: "applyCode", code, language }));
  insert.title = "Put it at the cursor, in place of any selection";
  apply.title = "Have the agent work it into its file";
  const frame = block("code");
  const pre = shown.parentElement;
  pre?.replaceWith(frame);
  frame.append(pre ?? "", block("actions", copy, insert, apply));
}

/** Markdown that arrives in pieces. Finished blocks are drawn once; only the last is redrawn. */
export class MarkdownStream {
  readonly node = block("markdown");
  private tail = block("tail");
  /** The source of `tail`, and how much of that is on the page. */
  private source = "";
  private shown = 0;
  private parsed = 0;
  private overflow?: HTMLElement;
  private timer?: number;

  constructor() {
    this.node.append(this.tail);
  }

  append(text: string): void {
    this.source += text;
    this.timer ??= setTimeout(() => this.redraw(), this.shown === 0 ? 0 : REDRAW_MS);
  }

  finish(): void {
    clearTimeout(this.timer);
    this.tail.replaceWith(renderMarkdown(this.source));
  }

  private redraw(): void {
    this.timer = undefined;
    // Parsing a long block again only once it has doubled keeps the whole cost linear.
    if (this.parsed > LONG_BLOCK_CHARS && this.source.length < 2 * this.parsed) this.appendPlain();
    else this.parseTail();
    this.shown = this.source.length;
  }

  private appendPlain(): void {
    // The browser lays out one paragraph at a time, so none may grow without end.
    if (!this.overflow || this.overflow.textContent.length > LONG_BLOCK_CHARS) {
      this.overflow = this.tail.appendChild(block("overflow"));
    }
    this.overflow.append(visible(this.source.slice(this.shown)));
  }

  private parseTail(): void {
    const lines = this.source.split(/\r\n|\r|\n/);
    // The last line is still growing, so it cannot yet say which block it belongs to.
    const tokens = parser.parse(lines.slice(0, -1).join("\n"), {});
    const start = tokens.findLast((token) => token.level === 0 && token.map)?.map?.[0] ?? 0;
    if (start > 0) {
      this.tail.before(renderMarkdown(lines.slice(0, start).join("\n") + "\n"));
      this.source = lines.slice(start).join("\n");
    }
    this.tail.replaceChildren(renderMarkdown(this.source, "inert"));
    this.parsed = this.source.length;
    this.overflow = undefined;
  }
}
