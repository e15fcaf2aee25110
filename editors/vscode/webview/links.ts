/** Turns each `path` and `path:line` in some text into a link, if the server finds that file. */

import { element, post } from "./dom";

const GATHER_MS = 100;
const NAMES_PER_MESSAGE = 200;
const MOST_LINKS_PER_BLOCK = 500;
const LONGEST_NAME = 300;
// A word, and a line as compilers, grep, Python, tsc and GitHub write it.
const PLACE = /([\p{L}\p{N}_~./+@-]+)(?::(\d+)(?::\d+)?|", line (\d+)|\((\d+),\d+\)|#L(\d+))?/gu;
const LIKE_A_PATH = /\/|\.\p{L}/u;

interface Mention {
  text: Text;
  start: number;
  end: number;
  name: string;
}

let gathered: Mention[] = [];
let batches = 0;
const asked = new Map<number, Mention[]>();

export function placeLink(name: string, label?: string): HTMLElement {
  const onclick = (event: Event): void => {
    // Inside a tool's row, the click would also unfold it.
    event.preventDefault();
    post({ type: "open", name });
  };
  const onkeydown = (event: KeyboardEvent): void => {
    if (event.key === "Enter") onclick(event);
  };
  const properties = { className: "place", role: "link", tabIndex: 0, onclick, onkeydown };
  return element("span", properties, label);
}

export function linkPlaces(root: Node): void {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const mentions: Mention[] = [];
  while (walker.nextNode() && mentions.length < MOST_LINKS_PER_BLOCK) {
    const text = walker.currentNode as Text;
    if (text.parentElement?.closest("a, button, .place")) continue;
    mentions.push(...mentionsIn(text).slice(0, MOST_LINKS_PER_BLOCK));
  }
  if (gathered.length === 0 && mentions.length > 0) setTimeout(ask, GATHER_MS);
  gathered.push(...mentions.filter(({ name }) => name.length <= LONGEST_NAME));
}

function mentionsIn(text: Text): Mention[] {
  const words = [...text.data.matchAll(PLACE)].flatMap((match) => {
    const line = match.slice(2).find(Boolean);
    const word = match[1] ?? "";
    const path = line || word.length > LONGEST_NAME ? word : word.replace(/\.+$/, "");
    if (!line && !LIKE_A_PATH.test(path)) return [];
    const name = path.replace(/^@/, "") + (line ? `:${line}` : "");
    return [{ text, name, start: match.index, end: match.index + (line ? match[0] : path).length }];
  });
  // Inline code may be a name with spaces, or with no extension.
  const isName = text.parentElement?.matches(":not(pre) > code") && words[0]?.end !== text.length;
  return isName ? [...words, { text, name: text.data, start: 0, end: text.length }] : words;
}

function ask(): void {
  // From the end, so that making one link leaves the earlier places where they are.
  const mentions = gathered.reverse();
  gathered = [];
  for (let first = 0; first < mentions.length; first += NAMES_PER_MESSAGE) {
    const some = mentions.slice(first, first + NAMES_PER_MESSAGE);
    asked.set(++batches, some);
    post({ type: "locate", batch: batches, names: [...new Set(some.map(({ name }) => name))] });
  }
}

export function showLinks(batch: number, found: string[]): void {
  for (const { text, start, end, name } of asked.get(batch) ?? []) {
    if (!found.includes(name) || !text.parentNode || end > text.length) continue;
    const range = new Range();
    range.setStart(text, start);
    range.setEnd(text, end);
    range.surroundContents(placeLink(name));
  }
  asked.delete(batch);
}
