import { visible } from "../src/shared/labels";
import type { FromPage, PageCommand } from "../src/shared/messages";

export const host = acquireVsCodeApi<{ draft: string }>();

export function post(message: FromPage): void {
  host.postMessage(message);
}

type Child = Node | string | false | null | undefined;

/** An element. Strings among its children are text, never markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

export function block(className: string, ...children: Child[]): HTMLDivElement {
  return element("div", { className }, ...children);
}

export function button(label: string, onclick: () => void, className = ""): HTMLButtonElement {
  return element("button", { className, onclick }, label);
}

export function commandButton(label: string, name: PageCommand, className = ""): HTMLButtonElement {
  return button(label, () => post({ type: "command", name }), className);
}

export function isPlainEnter(event: KeyboardEvent): boolean {
  return event.key === "Enter" && !event.shiftKey && !event.isComposing;
}
