import * as vscode from "vscode";
import type { Requests } from "../chat/requests";
import { allowLabel, countHunks, keepsNothing, keptHunks } from "../shared/choice";
import type { OpenApproval } from "../shared/messages";
import type { Hunk } from "../shared/protocol";
import { type DiffSet, DiffView, type Link } from "./diffView";

function linksOf(approval: OpenApproval, file: number, hunk: Hunk): Link[] {
  if (countHunks(approval) < 2) return [];
  const links: Link[] = [];
  const kept = keptHunks(approval, file);
  const verb = (isKept: boolean): string => (isKept ? "$(close) Leave out" : "$(discard) Take in");
  if ((approval.changes[file]?.hunks.length ?? 0) > 1) {
    links.push([`${verb(kept.includes(hunk.index))} change ${hunk.index + 1}`, "toggleHunk"]);
  }
  if (approval.changes.length > 1) links.push([`${verb(kept.length > 0)} file`, "toggleFile"]);
  if (!keepsNothing(approval)) links.push([`$(check) ${allowLabel(approval)}`, "accept"]);
  return links;
}

/** Shows the edits that wait for approval, with the choices above each hunk. */
export class Proposals {
  readonly view: DiffView;

  constructor(
    private readonly requests: Requests,
    subscriptions: vscode.ExtensionContext["subscriptions"],
  ) {
    this.view = new DiffView(
      {
        before: "chimera-current",
        after: "chimera-proposed",
        inFront: "chimera-lsp.inProposal",
        find: (id) => this.setOf(id),
        onChange: requests.onChange,
      },
      subscriptions,
    );
  }

  /** Opens its first file without the keyboard, and never over an editor that may be taking keys. */
  async offer(requestId: string, editorMayHaveFocus: boolean): Promise<void> {
    const set = this.setOf(requestId);
    const covers = editorMayHaveFocus && vscode.window.tabGroups.activeTabGroup.activeTab;
    const viewColumn = covers ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active;
    if (set) await this.view.showFile(set, 0, { viewColumn, preserveFocus: true });
  }

  async show(requestId: string, file?: number): Promise<void> {
    const set = this.setOf(requestId);
    if (!set) return;
    if (file === undefined) await this.view.showAll(set, "Proposed edits");
    else await this.view.showFile(set, file);
  }

  private setOf(id: string): DiffSet | undefined {
    const approval = this.requests.approval(id);
    if (!approval?.changes.length) return undefined;
    const { changes } = approval;
    return {
      id,
      changes,
      caption: changes.length > 1 ? `proposed, one of ${changes.length} files` : "proposed",
      isStruckOut: (file, hunk) => !keptHunks(approval, file).includes(hunk.index),
      links: (file, hunk) => linksOf(approval, file, hunk),
    };
  }
}
