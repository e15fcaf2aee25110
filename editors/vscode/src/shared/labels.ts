/** Wording that the editor and the chat page share. */

import type { OpenApproval } from "./messages";
import type { Hunk, Status } from "./protocol";

export function usage(status: Status): string {
  const parts = [];
  if (status.maxTokens > 0) {
    parts.push(`${Math.round((100 * status.contextTokens) / status.maxTokens)}% context`);
  }
  if (status.priceKnown) parts.push(`$${status.totalCost.toFixed(2)}`);
  else if (status.contextTokens > 0) parts.push("cost unknown");
  return parts.join(" · ");
}

/** The hunks that can be chosen one by one: an index is only clear within a single file. */
export function choosableHunks({ changes }: OpenApproval): Hunk[] {
  const hunks = changes.length === 1 ? (changes[0]?.hunks ?? []) : [];
  return hunks.length > 1 ? hunks : [];
}

export function acceptLabel(approval: OpenApproval): string {
  const total = choosableHunks(approval).length;
  if (total === 0) return "Allow";
  const left = total - approval.rejected.length;
  return left === total ? "Allow all" : `Allow ${left} of ${total}`;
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
