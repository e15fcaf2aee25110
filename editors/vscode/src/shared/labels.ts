/** Wording that the editor and the chat page share. */

import type { Status } from "./protocol";

export function usage(status: Status): string {
  const parts = [];
  if (status.maxTokens > 0) {
    parts.push(`${Math.round((100 * status.contextTokens) / status.maxTokens)}% context`);
  }
  if (status.priceKnown) parts.push(`$${status.totalCost.toFixed(2)}`);
  else if (status.contextTokens > 0) parts.push("cost unknown");
  return parts.join(" · ");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function firstLine(text: string): string {
  return text.trim().split("\n", 1)[0] ?? "";
}

// Control codes, and the invisible characters that can hide or reorder what is read.
const HIDDEN = /[^\P{Cc}\n\t]|[\u200b\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

/** The text with each such character spelt out. */
export function visible(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(HIDDEN, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return code < 0x20
      ? String.fromCodePoint(0x2400 + code)
      : `[U+${code.toString(16).toUpperCase().padStart(4, "0")}]`;
  });
}
