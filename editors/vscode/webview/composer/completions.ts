import type { Completion } from "../../src/shared/protocol";
import { element, post } from "../dom";

/** The list that completes `@file` and `/command` in the prompt. */
export class Completions {
  readonly node = element("ul", { id: "completions", role: "listbox", ariaLabel: "Completions" });
  private items: Completion[] = [];
  private chosen = 0;

  constructor(private readonly input: HTMLTextAreaElement) {
    input.setAttribute("aria-controls", this.node.id);
    input.addEventListener("blur", () => this.close());
    input.addEventListener("click", () => this.close());
    input.addEventListener("input", () => {
      const prefix = this.prefix();
      if (prefix) post({ type: "complete", prefix });
      else this.close();
    });
  }

  offer(prefix: string, items: Completion[]): void {
    if (prefix === this.prefix()) this.draw(items);
  }

  close(): void {
    this.draw([]);
  }

  /** Says whether the list took the key. */
  handle({ key, isComposing, shiftKey }: KeyboardEvent): boolean {
    const item = this.items[this.chosen];
    if (!item || isComposing || shiftKey) return false;
    const count = this.items.length;
    if (key === "ArrowDown") this.draw(this.items, (this.chosen + 1) % count);
    else if (key === "ArrowUp") this.draw(this.items, (this.chosen + count - 1) % count);
    else if (key === "Escape") this.close();
    else if (key === "Tab" || (key === "Enter" && item.text !== this.prefix())) this.take(item);
    else return false;
    return true;
  }

  private prefix(): string | undefined {
    const typed = this.input.value.slice(0, this.input.selectionStart);
    return /^\/\S*$|(?<=^|\s)@\S*$/.exec(typed)?.[0];
  }

  private take({ text }: Completion): void {
    const prefix = this.prefix();
    const end = this.input.selectionStart;
    this.close();
    if (!prefix) return;
    this.input.setRangeText(
      text.endsWith("/") ? text : `${text} `,
      end - prefix.length,
      end,
      "end",
    );
    this.input.dispatchEvent(new Event("input"));
  }

  private draw(items: Completion[], chosen = 0): void {
    this.items = items;
    this.chosen = chosen;
    const rows = items.map((item, index) => {
      const onmousedown = (event: MouseEvent): void => {
        event.preventDefault();
        this.take(item);
      };
      const ariaSelected = String(index === chosen);
      const properties = { id: `completion-${index}`, role: "option", ariaSelected, onmousedown };
      return element("li", properties, item.text, element("span", {}, item.detail));
    });
    this.node.replaceChildren(...rows);
    this.input.setAttribute("aria-activedescendant", rows[chosen]?.id ?? "");
    rows[chosen]?.scrollIntoView({ block: "nearest" });
  }
}
