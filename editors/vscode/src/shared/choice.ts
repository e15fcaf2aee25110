/** Which hunks of a proposed edit the user has left out. */

import type { OpenApproval } from "./messages";

export function countHunks({ changes }: OpenApproval): number {
  return changes.reduce((sum, { hunks }) => sum + hunks.length, 0);
}

export function keptHunks({ changes, leftOut }: OpenApproval, file: number): number[] {
  const all = changes[file]?.hunks.map(({ index }) => index) ?? [];
  return all.filter((index) => !leftOut[file]?.includes(index));
}

export function keepsNothing(approval: OpenApproval): boolean {
  const total = countHunks(approval);
  return total > 0 && approval.leftOut.flat().length === total;
}

/** Leaves out, or takes in again, one hunk or else the whole file. */
export function toggle(approval: OpenApproval, file: number, hunk?: number): void {
  const chosen = approval.changes[file];
  if (!chosen || countHunks(approval) < 2) return;
  const kept = keptHunks(approval, file);
  const isKept = hunk === undefined ? kept.length > 0 : kept.includes(hunk);
  approval.changes.forEach(({ path, movedFrom, hunks }, each) => {
    // The two halves of a move go together.
    if (each !== file && path !== chosen.movedFrom && movedFrom !== chosen.path) return;
    const meant = each === file && hunk !== undefined ? [hunk] : hunks.map(({ index }) => index);
    const others = approval.leftOut[each]?.filter((index) => !meant.includes(index)) ?? [];
    approval.leftOut[each] = isKept ? [...others, ...meant] : others;
  });
}

/** The `files` of an answer, or nothing where all is accepted. */
export function acceptedFiles(approval: OpenApproval): object[] | undefined {
  if (approval.leftOut.flat().length === 0) return undefined;
  return approval.changes.flatMap(({ uri }, file) => {
    const hunks = keptHunks(approval, file);
    if (hunks.length === 0) return [];
    return [approval.leftOut[file]?.length ? { uri, hunks } : { uri }];
  });
}

export function allowLabel(approval: OpenApproval): string {
  const total = countHunks(approval);
  const kept = total - approval.leftOut.flat().length;
  if (total < 2) return "Allow";
  return kept === total ? "Allow all" : `Allow ${kept} of ${total}`;
}
